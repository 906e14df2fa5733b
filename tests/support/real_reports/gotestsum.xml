<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="7" failures="5" errors="0" time="2.169884">
	<testsuite tests="7" failures="5" time="0.002000" name="shop/cart" timestamp="2026-12-29T17:16:15Z">
		<properties>
			<property name="go.version" value="go1.19.8 linux/amd64"></property>
		</properties>
		<testcase classname="shop/cart" name="TestTotal/with_tea" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal/with_tea&#xA;    cart_test.go:9: got 3, want 4&#xA;    --- FAIL: TestTotal/with_tea (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="shop/cart" name="TestTotal" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal&#xA;--- FAIL: TestTotal (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="shop/cart" name="TestClock" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestClock&#xA;    cart_test.go:16: the clock skipped&#xA;--- FAIL: TestClock (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="shop/cart" name="TestTotal/with_tea" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal/with_tea&#xA;    cart_test.go:9: got 3, want 4&#xA;    --- FAIL: TestTotal/with_tea (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="shop/cart" name="TestTotal" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal&#xA;--- FAIL: TestTotal (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="shop/cart" name="TestTotal/empty" time="0.000000"></testcase>
		<testcase classname="shop/cart" name="TestClock" time="0.000000"></testcase>
	</testsuite>
</testsuites>
