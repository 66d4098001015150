//! EOS and NX-OS configurations, as operators hold them.
