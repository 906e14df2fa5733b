<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.CartTest" tests="8" skipped="0" failures="5" errors="0" timestamp="2026-12-29T17:19:52.569Z" hostname="runner" time="0.04">
  <properties/>
  <testcase name="till" classname="shop.CartTest" time="0.016">
    <failure message="java.lang.IllegalStateException: no till" type="java.lang.IllegalStateException">java.lang.IllegalStateException: no till
	at shop.CartTest.till(CartTest.java:12)
	at worker.org.gradle.process.internal.worker.GradleWorkerMain.run(GradleWorkerMain.java:69)
	at worker.org.gradle.process.internal.worker.GradleWorkerMain.main(GradleWorkerMain.java:74)
</failure>
    <rerunFailure message="java.lang.IllegalStateException: no till" type="java.lang.IllegalStateException">
      <stackTrace>java.lang.IllegalStateException: no till
	at shop.CartTest.till(CartTest.java:12)
	at worker.org.gradle.process.internal.worker.GradleWorkerMain.run(GradleWorkerMain.java:69)
	at worker.org.gradle.process.internal.worker.GradleWorkerMain.main(GradleWorkerMain.java:74)
</stackTrace>
    </rerunFailure>
  </testcase>
  <testcase name="clock" classname="shop.CartTest" time="0.0">
    <flakyFailure message="java.lang.AssertionError: the clock skipped" type="java.lang.AssertionError">
      <stackTrace>java.lang.AssertionError: the clock skipped
	at shop.CartTest.clock(CartTest.java:11)
	at worker.org.gradle.process.internal.worker.GradleWorkerMain.run(GradleWorkerMain.java:69)
	at worker.org.gradle.process.internal.worker.GradleWorkerMain.main(GradleWorkerMain.java:74)
</stackTrace>
    </flakyFailure>
  </testcase>
  <testcase name="empty" classname="shop.CartTest" time="0.0"/>
  <testcase name="total" classname="shop.CartTest" time="0.001">
    <failure message="java.lang.AssertionError: expected:&lt;4&gt; but was:&lt;3&gt;" type="java.lang.AssertionError">java.lang.AssertionError: expected:&lt;4&gt; but was:&lt;3&gt;
	at shop.CartTest.total(CartTest.java:9)
	at worker.org.gradle.process.internal.worker.GradleWorkerMain.run(GradleWorkerMain.java:69)
	at worker.org.gradle.process.internal.worker.GradleWorkerMain.main(GradleWorkerMain.java:74)
</failure>
    <rerunFailure message="java.lang.AssertionError: expected:&lt;4&gt; but was:&lt;3&gt;" type="java.lang.AssertionError">
      <stackTrace>java.lang.AssertionError: expected:&lt;4&gt; but was:&lt;3&gt;
	at shop.CartTest.total(CartTest.java:9)
	at worker.org.gradle.process.internal.worker.GradleWorkerMain.run(GradleWorkerMain.java:69)
	at worker.org.gradle.process.internal.worker.GradleWorkerMain.main(GradleWorkerMain.java:74)
</stackTrace>
    </rerunFailure>
  </testcase>
  <testcase name="empty" classname="shop.CartTest" time="0.0"/>
</testsuite>
