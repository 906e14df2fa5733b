<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="4" failures="2" errors="1" time="0.991">
  <testsuite name="cart" errors="0" failures="2" skipped="0" timestamp="2026-12-29T17:19:29" time="0.471" tests="4">
    <testcase classname="cart with tea adds up" name="cart with tea adds up" time="0.002">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 4
Received: 3
    at Object.toBe (/home/runner/work/shop/shop/test/cart.test.js:5:43)
    at new Promise (&lt;anonymous&gt;)
</failure>
    </testcase>
    <testcase classname="cart is empty" name="cart is empty" time="0.001">
    </testcase>
    <testcase classname="cart keeps time" name="cart keeps time" time="0.001">
    </testcase>
    <testcase classname=" rounds" name=" rounds" time="0.003">
      <failure>TypeError: no price
    at Object.&lt;anonymous&gt; (/home/runner/work/shop/shop/test/cart.test.js:10:30)
    at new Promise (&lt;anonymous&gt;)
</failure>
    </testcase>
  </testsuite>
  <testsuite name="test/scales.test.js" errors="1" failures="0" skipped="0" timestamp="1970-01-01T00:00:00" time="0" tests="0">
    <testcase classname="Test suite failed to run" name="test/scales.test.js" time="0">
      <error>  ● Test suite failed to run

    Cannot find module &apos;./scales&apos; from &apos;test/scales.test.js&apos;

    However, Jest was able to find:
    	&apos;./scales.test.js&apos;
    	&apos;./scales.spec.mjs&apos;

    You might want to include a file extension in your import, or update your &apos;moduleFileExtensions&apos;, which is currently [&apos;js&apos;, &apos;mjs&apos;, &apos;cjs&apos;, &apos;jsx&apos;, &apos;ts&apos;, &apos;mts&apos;, &apos;cts&apos;, &apos;tsx&apos;, &apos;json&apos;, &apos;node&apos;].

    See https://jestjs.io/docs/configuration#modulefileextensions-arraystring

    &gt; 1 | require(&quot;./scales&quot;);
        | ^
      2 |

      at Object.require (test/scales.test.js:1:1)
</error>
    </testcase>
    <testcase classname="Test suite failed to run" name="test/scales.test.js" time="0">
      <failure>{&quot;code&quot;:&quot;MODULE_NOT_FOUND&quot;,&quot;hint&quot;:&quot;\n\nHowever, Jest was able to find:\n\t&apos;./scales.test.js&apos;\n\t&apos;./scales.spec.mjs&apos;\n\nYou might want to include a file extension in your import, or update your &apos;moduleFileExtensions&apos;, which is currently [&apos;js&apos;, &apos;mjs&apos;, &apos;cjs&apos;, &apos;jsx&apos;, &apos;ts&apos;, &apos;mts&apos;, &apos;cts&apos;, &apos;tsx&apos;, &apos;json&apos;, &apos;node&apos;].\n\nSee https://jestjs.io/docs/configuration#modulefileextensions-arraystring&quot;,&quot;requireStack&quot;:[&quot;/home/runner/work/shop/shop/test/scales.test.js&quot;],&quot;siblingWithSimilarExtensionFound&quot;:true,&quot;moduleName&quot;:&quot;./scales&quot;,&quot;_originalMessage&quot;:&quot;Cannot find module &apos;./scales&apos; from &apos;test/scales.test.js&apos;&quot;}</failure>
    </testcase>
  </testsuite>
</testsuites>
