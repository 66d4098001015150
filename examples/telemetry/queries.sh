#!/bin/sh
# Saves from Prometheus the counters that `rocelab import telemetry` reads.
#   sh queries.sh http://prometheus:9090 2026-01-01T14:00:00Z 2026-01-01T15:00:00Z 15s
# The step should be the interval of the scrapes. The queries have no rate(), which drops names.
set -eu
[ $# -eq 4 ] || { echo "usage: $0 URL START END STEP" >&2; exit 2; }
url=$1 start=$2 end=$3 step=$4

save() {
  curl --silent --show-error "$url/api/v1/query_range" --output "$1.json" \
    --data-urlencode "query={__name__=~\"$2\"}" \
    --data-urlencode "start=$start" --data-urlencode "end=$end" --data-urlencode "step=$step"
}

# node_exporter, with --collector.ethtool; rdma_exporter; and rocelab's own metrics.prom.
save nics 'node_infiniband_.*_total|node_ethtool_.*(_pause|_pause_duration|_phy)|rdma_.*_total|ethtool_.*'
# gnmic's Prometheus output; sonic-exporter; and rocelab's own.
save switches '.*_(interface_state_counters|interface_statistics|queue_state|priority_state|pfc_priority)_.*|(?i:.*sai_(port|queue)_stat_.*)|sonic_(interface|queue)_.*|rocelab_port_.*'
