const js = require("@eslint/js");

// The type check knows the browser's globals, and reports any other undefined name.
module.exports = [js.configs.recommended, { rules: { "no-undef": "off" } }];
