import js from "@eslint/js";
import globals from "globals";

const PARSERS_OF_MARKUP = [
  "innerHTML",
  "outerHTML",
  "insertAdjacentHTML",
  "srcdoc",
  "setHTMLUnsafe",
];

const BEYOND_THE_BUNDLER = [
  "ExportAllDeclaration",
  "ExportDefaultDeclaration",
  "ExportSpecifier",
  "ExportNamedDeclaration > VariableDeclaration[kind='let']",
  "ImportDefaultSpecifier",
  "ImportExpression",
  "ImportNamespaceSpecifier",
];

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "max-len": ["error", { code: 100, ignoreStrings: true, ignoreTemplateLiterals: true }],
      "max-lines": ["error", 500],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["web/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-syntax": [
        "error",
        ...BEYOND_THE_BUNDLER.map((selector) => ({
          selector,
          message: "src/serve/bundle.c reads only plain named imports and exported declarations.",
        })),
      ],
      "no-restricted-properties": [
        "error",
        ...PARSERS_OF_MARKUP.map((property) => ({
          property,
          message: "Names from a profile must stay text: build elements with dom.js.",
        })),
      ],
    },
  },
  {
    // These also hold functions that run in the page.
    files: ["tests/web/**", "bench/**"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
