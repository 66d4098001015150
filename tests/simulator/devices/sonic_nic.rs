//! SONiC and NIC configurations, as operators hold them.
