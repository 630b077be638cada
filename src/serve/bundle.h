/* The page's modules as one script, and its style sheets as one. A browser spends longer on asking
 * for sixty files than on running them, and an exported page has nowhere to ask. */
#pragma once

/* A module that does what `entry` and all that it imports would. The caller frees it.
 * It relies on what ESLint and Prettier hold web/ to: a line that starts with `import` takes plain
 * names from a neighbouring file, and one that starts with `export` declares one constant name.
 * Imports must not form a cycle. */
char *bundle_script(const char *entry);
char *bundle_styles(void);
