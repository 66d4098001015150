# gnmic --config gnmic.yaml --address leaf0:6030,leaf1:6030 --username USER subscribe > switches.jsonl
# Keep the PFC path of your switches, since a device refuses a path that it lacks.
format: event
encoding: json_ietf
subscriptions:
  ports:
    mode: stream
    stream-mode: sample
    sample-interval: 15s
    paths:
      - /interfaces/interface/state/counters
      - /qos/interfaces/interface/output/queues/queue/state
      # EOS
      - /interfaces/interface/ethernet/pfc/priorities/priority/state
      # Cumulus Linux
      # - /qos/interfaces/interface/switch-priority/state
      # SR Linux, which has its own path for the ports too
      # - /qos/interfaces/interface/pfc/statistics/pfc-priority
      # - /interface/statistics
# SONiC serves its counters from a database, so it has this subscription in place of that one.
#  sonic:
#    mode: stream
#    stream-mode: sample
#    sample-interval: 15s
#    target: COUNTERS_DB
#    paths:
#      - COUNTERS/Ethernet*
#      - COUNTERS/Ethernet*/Queues
