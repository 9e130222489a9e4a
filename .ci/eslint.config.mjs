import js from "@eslint/js";

// The type check knows the browser's names, and finds those that are undefined.
export default [js.configs.recommended, { rules: { "no-undef": "off" } }];
