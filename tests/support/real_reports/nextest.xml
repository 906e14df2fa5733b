<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="3" failures="1" errors="0" uuid="492555e1-d6f3-48a5-9646-05c91bf0d22d" timestamp="2026-12-29T17:16:18.318+00:00" time="0.022">
    <testsuite name="shop" tests="3" disabled="0" errors="0" failures="1">
        <testcase name="cart::empty" classname="shop" timestamp="2026-12-29T17:16:18.318+00:00" time="0.005">
        </testcase>
        <testcase name="cart::clock" classname="shop" timestamp="2026-12-29T17:16:18.335+00:00" time="0.005">
            <flakyFailure timestamp="2026-12-29T17:16:18.321+00:00" time="0.012" message="thread &apos;cart::clock&apos; (20086) panicked at src/lib.rs:11:9" type="test failure with exit code 101">thread &apos;cart::clock&apos; (20086) panicked at src/lib.rs:11:9:
the clock skipped
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
            </flakyFailure>
        </testcase>
        <testcase name="cart::total" classname="shop" timestamp="2026-12-29T17:16:18.323+00:00" time="0.008">
            <failure message="thread &apos;cart::total&apos; (20085) panicked at src/lib.rs:5:9" type="test failure with exit code 101">thread &apos;cart::total&apos; (20085) panicked at src/lib.rs:5:9:
assertion `left == right` failed
  left: 3
 right: 4
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <rerunFailure timestamp="2026-12-29T17:16:18.334+00:00" time="0.005" message="thread &apos;cart::total&apos; (20090) panicked at src/lib.rs:5:9" type="test failure with exit code 101">thread &apos;cart::total&apos; (20090) panicked at src/lib.rs:5:9:
assertion `left == right` failed
  left: 3
 right: 4
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
            </rerunFailure>
        </testcase>
    </testsuite>
</testsuites>
