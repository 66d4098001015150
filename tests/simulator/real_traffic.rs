//! Traffic and device behaviour that real fabrics have, and the tables that record it.
