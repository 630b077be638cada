#include "unwind/path.h"

void path_begin(struct path *path, const struct cpu *cpu, uint64_t address) {
    *path = (struct path){.address = address, .straight = true};
    for (uint8_t number = 0; number < cpu->register_count; number++)
        path->registers[number] = (struct path_value){VALUE_SUM, number, 0};
}

struct path_value path_plus(struct path_value value, int64_t amount) {
    if (value.kind != VALUE_SUM) return amount ? (struct path_value){0} : value;
    value.offset = (int64_t)((uint64_t)value.offset + (uint64_t)amount);
    return value;
}

struct path_value path_load(const struct path *path, struct path_value place) {
    if (place.kind != VALUE_SUM) return (struct path_value){0};
    for (size_t i = path->store_count; i-- > 0;)
        if (path->stores[i].place.base == place.base &&
            path->stores[i].place.offset == place.offset)
            return path->stores[i].value;
    place.kind = VALUE_WORD_AT_SUM;
    return place;
}

static void store(struct path *path, struct path_value place, uint8_t source) {
    if (place.kind != VALUE_SUM || path->store_count == PATH_MAX_STORES) return;
    path->stores[path->store_count].place = place;
    path->stores[path->store_count++].value =
        source == CPU_NO_REGISTER ? (struct path_value){0} : path->registers[source];
}

static void push(const struct cpu *cpu, struct path *path, uint8_t source) {
    struct path_value *top = &path->registers[cpu->stack_pointer];
    struct path_value place = path_plus(*top, -cpu->word_size);
    store(path, place, source);
    *top = place;
}

static void pop(const struct cpu *cpu, struct path *path, uint8_t destination) {
    struct path_value *top = &path->registers[cpu->stack_pointer], value = path_load(path, *top);
    *top = path_plus(*top, cpu->word_size);
    if (destination == CPU_NO_REGISTER) return;
    path->registers[destination] = value;
    path->leaving |= (cpu->callee_saved & CPU_BIT(destination)) != 0;
}

void path_forget(struct path *path, uint64_t registers) {
    for (registers &= CPU_BIT(CPU_MAX_REGISTERS) - 1; registers; registers &= registers - 1)
        path->registers[__builtin_ctzll(registers)] = (struct path_value){0};
}

/* Only what is kept for the caller is worth remembering. */
static void transfer(const struct cpu *cpu, const struct instruction *instruction,
                     struct path_value place, uint8_t number, struct path *path) {
    if (number == CPU_NO_REGISTER) return;
    bool is_link = number == cpu->link_register;
    if (instruction->effect == EFFECT_LOAD) {
        path->registers[number] = path_load(path, place);
        path->leaving |= is_link;
    } else if (is_link || (cpu->callee_saved & CPU_BIT(number) &&
                           path_is_register(path->registers[number], number)))
        store(path, place, number);
}

static void access_memory(const struct cpu *cpu, const struct instruction *instruction,
                          struct path *path) {
    struct path_value base = path->registers[instruction->source];
    struct path_value place = path_plus(base, instruction->amount);
    transfer(cpu, instruction, place, instruction->destination, path);
    if (instruction->is_pair)
        transfer(cpu, instruction, path_plus(place, cpu->word_size), instruction->second, path);
    if (instruction->advance)
        path->registers[instruction->source] = path_plus(base, instruction->advance);
}

static struct path_value sum_of(const struct path *path, const struct instruction *instruction) {
    struct path_value second = path->registers[instruction->second];
    if (second.kind != VALUE_CONSTANT || second.offset != (int32_t)second.offset)
        return (struct path_value){0};
    return path_plus(path->registers[instruction->source], instruction->amount * second.offset);
}

void path_apply(struct path *path, const struct cpu *cpu, const struct instruction *instruction) {
    struct path_value *registers = path->registers;
    switch (instruction->effect) {
    case EFFECT_PUSH: push(cpu, path, instruction->source); break;
    case EFFECT_POP: pop(cpu, path, instruction->destination); break;
    case EFFECT_LEAVE:
        registers[cpu->stack_pointer] = registers[cpu->frame_pointer];
        pop(cpu, path, cpu->frame_pointer);
        break;
    case EFFECT_MOVE:
        registers[instruction->destination] =
            path_plus(registers[instruction->source], instruction->amount);
        break;
    case EFFECT_LOAD:
    case EFFECT_STORE: access_memory(cpu, instruction, path); break;
    case EFFECT_CONSTANT:
        registers[instruction->destination] =
            (struct path_value){VALUE_CONSTANT, 0, instruction->amount};
        break;
    case EFFECT_SUM: registers[instruction->destination] = sum_of(path, instruction); break;
    default: path_forget(path, instruction->written);
    }
}
