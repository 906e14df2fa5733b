<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="5" failures="3" errors="0" time="0.014972761">
    <testsuite name="test/cart.spec.mjs" timestamp="2026-12-29T17:16:14.743Z" hostname="runner" tests="4" failures="2" errors="0" skipped="0" time="0.014972761">
        <testcase classname="test/cart.spec.mjs" name="cart &gt; with tea &gt; adds up" time="0.010977909">
            <failure message="expected 3 to be 4 // Object.is equality" type="AssertionError">
AssertionError: expected 3 to be 4 // Object.is equality

- Expected
+ Received

- 4
+ 3

 ❯ test/cart.spec.mjs:5:43
            </failure>
            <failure message="expected 3 to be 4 // Object.is equality" type="AssertionError">
AssertionError: expected 3 to be 4 // Object.is equality

- Expected
+ Received

- 4
+ 3

 ❯ test/cart.spec.mjs:5:43
            </failure>
        </testcase>
        <testcase classname="test/cart.spec.mjs" name="cart &gt; is empty" time="0.000215705">
        </testcase>
        <testcase classname="test/cart.spec.mjs" name="cart &gt; keeps time" time="0.001078923">
        </testcase>
        <testcase classname="test/cart.spec.mjs" name="rounds" time="0.000758733">
            <failure message="no price" type="TypeError">
TypeError: no price
 ❯ test/cart.spec.mjs:10:30
            </failure>
            <failure message="no price" type="TypeError">
TypeError: no price
 ❯ test/cart.spec.mjs:10:30
            </failure>
        </testcase>
    </testsuite>
    <testsuite name="test/scales.spec.mjs" timestamp="2026-12-29T17:16:14.753Z" hostname="runner" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="test/scales.spec.mjs" name="test/scales.spec.mjs" time="0">
            <failure message="Cannot find module &apos;./scales.mjs&apos; imported from &apos;/home/runner/work/shop/shop/test/scales.spec.mjs&apos;" type="Error">
Error: Cannot find module &apos;./scales.mjs&apos; imported from &apos;/home/runner/work/shop/shop/test/scales.spec.mjs&apos;
 ❯ test/scales.spec.mjs:1:1

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;ERR_MODULE_NOT_FOUND&apos; }
Caused by: Caused by: Error: Failed to load url ./scales.mjs (resolved id: ./scales.mjs) in /home/runner/work/shop/shop/test/scales.spec.mjs. Does the file exist?
 ❯ loadAndTransform node_modules/vite/dist/node/chunks/config.js:22907:33
            </failure>
        </testcase>
    </testsuite>
</testsuites>
