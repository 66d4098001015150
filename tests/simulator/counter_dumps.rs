//! Counter dumps of NICs and switches, as they are really saved.
