//! Every loss and large delay has a finding, and its next step helps.
