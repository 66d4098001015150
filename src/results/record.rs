//! The macro that declares the records of `result.json`.

/// Declares a record of `result.json`: one that may gain fields, and leaves out what is `None`.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$each:meta])* $field:ident: $type:ty,)*
    } $(maybe { $($(#[$other:meta])* $optional:ident: $inner:ty,)* })?) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$each])* pub $field: $type,)*
            $($(
                $(#[$other])*
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $optional: Option<$inner>,
            )*)?
        }
        $(impl $name {
            /// A record with a zero for each optional value, to show what keys there can be.
            #[allow(dead_code, reason = "not every record can be named in a condition")]
            pub(crate) fn filled() -> Self {
                let mut record = Self::default();
                $(record.$optional.get_or_insert_default();)*
                record
            }
        })?
    };
}

pub(super) use record;
