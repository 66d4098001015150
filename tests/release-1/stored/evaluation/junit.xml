<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="rocelab evaluate">
  <testsuite name="unchanged" tests="1" failures="0">
    <testcase classname="unchanged" name="scenario"/>
  </testsuite>
  <testsuite name="random-search" tests="1" failures="0">
    <testcase classname="random-search" name="scenario"/>
  </testsuite>
  <testsuite name="sliding-window" tests="1" failures="0">
    <testcase classname="sliding-window" name="scenario"/>
  </testsuite>
</testsuites>
