import js from "@eslint/js";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc",
  "createContextualFragment", "parseFromString"];

export default [
  js.configs.recommended,
  {
    rules: {
      // tsc does this, and knows the browser's names.
      "no-undef": "off",
      "no-restricted-properties": ["error",
        ...MARKUP.map((property) => ({ property, message: "Players' text must stay text." }))],
      "no-eval": "error",
      "no-new-func": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      eqeqeq: "error",
      "max-len": ["error", 100],
      semi: "error",
    },
  },
];
