name: plan
topology:
  nodes:
    leaf1: { kind: ceos }
    leaf2: { kind: ceos }
    gpu1: { kind: linux }
    gpu2: { kind: linux }
    gpu3: { kind: linux }
  links:
    - endpoints: ["gpu1:ens1", "leaf1:Ethernet3/1"]
    - endpoints: ["gpu2:ens1", "leaf1:Ethernet1/1"]
    - endpoints: ["leaf1:Ethernet2/1", "leaf2:Ethernet1/1"]
    - endpoints: ["gpu3:ens1", "leaf2:Ethernet1/2"]
