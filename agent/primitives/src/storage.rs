//! Macros that define a type's stored form apart from its in-memory form.
//!
//! A type that users' files contain does not derive `Serialize` or `Deserialize`. A `stored` module beside it maps each
//! stored key to a field instead, so renaming a field cannot change a file, and adding a field or a variant does not
//! compile until its stored form is decided. Keys are written in the order listed, which hashes depend on.

/// Implements `Serialize` and `Deserialize` for a struct from a table of `"stored key" => field: Type`.
///
/// A row takes serde's field attributes. A key added after a release needs `default`, and `skip_serializing_if` where
/// the stored bytes are hashed.
///
/// ```
/// struct Order {
///     amount_in: u64,
///     note: Option<String>,
/// }
///
/// belay_primitives::stored_struct!(Order {
///     "given" => amount_in: u64,
///     #[serde(skip_serializing_if = "Option::is_none")]
///     "note" => note: Option<String>,
/// });
///
/// assert_eq!(serde_json::to_string(&Order { amount_in: 5, note: None }).unwrap(), r#"{"given":5}"#);
/// ```
#[macro_export]
macro_rules! stored_struct {
    ($(#[$attribute:meta])* $name:ident {
        $($(#[$field_attribute:meta])* $key:literal => $field:ident: $type:ty),* $(,)?
    }) => {
        const _: () = {
            #[derive(::serde::Serialize, ::serde::Deserialize)]
            #[serde(remote = "InMemory")]
            $(#[$attribute])*
            struct Stored {
                $($(#[$field_attribute])* #[serde(rename = $key)] $field: $type,)*
            }

            $crate::impl_serde_via_stored!($name);
        };
    };
}

/// Implements `Serialize` and `Deserialize` for an enum from a table of `"stored name" => Variant`.
///
/// ```
/// #[derive(Debug, PartialEq)]
/// enum Origin {
///     Operator,
///     External(String),
///     Stop { trigger_price: u64 },
/// }
///
/// belay_primitives::stored_enum!(Origin {
///     "person" => Operator,
///     "outside" => External(String),
///     "stop" => Stop { "at" => trigger_price: u64 },
/// });
///
/// let origin: Origin = serde_json::from_str(r#"{"stop":{"at":7}}"#).unwrap();
/// assert_eq!(origin, Origin::Stop { trigger_price: 7 });
/// ```
#[macro_export]
macro_rules! stored_enum {
    ($(#[$attribute:meta])* $name:ident {
        $(
            $(#[$variant_attribute:meta])* $stored_name:literal => $variant:ident
            $(($($item:ty),+))?
            $({ $($(#[$field_attribute:meta])* $key:literal => $field:ident: $type:ty),* $(,)? })?
        ),* $(,)?
    }) => {
        const _: () = {
            #[derive(::serde::Serialize, ::serde::Deserialize)]
            #[serde(remote = "InMemory")]
            $(#[$attribute])*
            enum Stored {
                $(
                    $(#[$variant_attribute])* #[serde(rename = $stored_name)] $variant
                    $(($($item),+))?
                    $({ $($(#[$field_attribute])* #[serde(rename = $key)] $field: $type,)* })?,
                )*
            }

            $crate::impl_serde_via_stored!($name);
        };
    };
}

/// Delegates both serde traits of `$name` to the `Stored` definition that the calling macro declared.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_serde_via_stored {
    ($name:ident) => {
        type InMemory = $name;

        impl ::serde::Serialize for InMemory {
            fn serialize<S: ::serde::Serializer>(&self, serializer: S) -> ::core::result::Result<S::Ok, S::Error> {
                Stored::serialize(self, serializer)
            }
        }

        impl<'de> ::serde::Deserialize<'de> for InMemory {
            fn deserialize<D: ::serde::Deserializer<'de>>(deserializer: D) -> ::core::result::Result<Self, D::Error> {
                Stored::deserialize(deserializer)
            }
        }
    };
}
