<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="rocelab diff">
  <testsuite name="healthy" tests="5" failures="0">
    <testcase classname="healthy" name="totals.tail_us"/>
    <testcase classname="healthy" name="totals.drops"/>
    <testcase classname="healthy" name="totals.paused_share"/>
    <testcase classname="healthy" name="totals.peak_queue_bytes"/>
    <testcase classname="healthy" name="expectations"/>
  </testsuite>
</testsuites>
