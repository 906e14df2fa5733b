<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="shop.CartTest" time="0.138" tests="7" errors="2" skipped="0" failures="3">
  <properties>
  </properties>
  <testcase name="till" classname="shop.CartTest" time="0.021">
    <error message="no till" type="java.lang.IllegalStateException">java.lang.IllegalStateException: no till
	at shop.CartTest.till(CartTest.java:12)
</error>
    <rerunError message="no till" type="java.lang.IllegalStateException">
      <stackTrace>java.lang.IllegalStateException: no till
	at shop.CartTest.till(CartTest.java:12)
</stackTrace>
    </rerunError>
  </testcase>
  <testcase name="clock" classname="shop.CartTest" time="0">
    <flakyFailure message="the clock skipped" type="java.lang.AssertionError">
      <stackTrace>java.lang.AssertionError: the clock skipped
	at shop.CartTest.clock(CartTest.java:11)
</stackTrace>
    </flakyFailure>
  </testcase>
  <testcase name="empty" classname="shop.CartTest" time="0"/>
  <testcase name="total" classname="shop.CartTest" time="0">
    <failure message="expected:&lt;4&gt; but was:&lt;3&gt;" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: expected:<4> but was:<3>
	at shop.CartTest.total(CartTest.java:9)
]]></failure>
    <rerunFailure message="expected:&lt;4&gt; but was:&lt;3&gt;" type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError: expected:<4> but was:<3>
	at shop.CartTest.total(CartTest.java:9)
]]></stackTrace>
    </rerunFailure>
  </testcase>
</testsuite>
