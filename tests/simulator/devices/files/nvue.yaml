- set:
    system:
      hostname: leaf3
    interface:
      swp1-4:
        link:
          mtu: 9000
    qos:
      roce:
        mode: lossless
      congestion-control:
        default-global:
          traffic-class:
            '3':
              min-threshold: 200000
              max-threshold: 900000
              probability: 30
