<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="10" failures="2">
  <testsuite name="yali-bench" tests="10" failures="2" errors="0" skipped="1">
    <testcase classname="yali-bench.all_reduce" name="ring float32 sum out 8 B">
      <system-out>1.50 µs, 0.00533 GB/s busbw</system-out>
    </testcase>
    <testcase classname="yali-bench.all_reduce" name="auto float32 sum out 8 B">
      <system-out>1.25 µs, 0.00640 GB/s busbw</system-out>
    </testcase>
    <testcase classname="yali-bench.all_reduce" name="copy float32 sum out 8 B">
      <system-out>1.00 µs, 0.00800 GB/s busbw</system-out>
    </testcase>
    <testcase classname="yali-bench.all_reduce" name="ring float32 sum out 1 MiB">
      <skipped message="not checked"></skipped>
      <system-out>3.00 µs, 349.5 GB/s busbw</system-out>
    </testcase>
    <testcase classname="yali-bench.all_reduce" name="auto float32 sum out 1 MiB">
      <system-out>1.25 µs, 838.9 GB/s busbw</system-out>
    </testcase>
    <testcase classname="yali-bench.all_reduce" name="copy float32 sum out 1 MiB">
      <system-out>2.00 µs, 524.3 GB/s busbw</system-out>
    </testcase>
    <testcase classname="yali-bench.all_reduce" name="ring float32 sum out 1 GiB">
      <system-out>1537.5 µs, 698.4 GB/s busbw</system-out>
    </testcase>
    <testcase classname="yali-bench.all_reduce" name="auto float32 sum out 1 GiB">
      <failure message="3 wrong elements"></failure>
      <system-out>1281.2 µs, 838.0 GB/s busbw</system-out>
    </testcase>
    <testcase classname="yali-bench.all_reduce" name="copy float32 sum out 1 GiB">
      <system-out>1025.0 µs, 1047.6 GB/s busbw</system-out>
    </testcase>
    <testcase classname="yali-bench" name="complete">
      <failure message="the run ended before its last row"></failure>
    </testcase>
  </testsuite>
</testsuites>
