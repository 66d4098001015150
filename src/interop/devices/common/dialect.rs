//! The configuration syntaxes that can be imported and exported.

use crate::scenario::values::keywords;

keywords! {
    /// A vendor's configuration syntax.
    Dialect { Sonic = "sonic", Eos = "eos", Nvue = "nvue", Junos = "junos", Nxos = "nxos", Nic = "nic" }
}
