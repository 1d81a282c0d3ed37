//! The short forms that some values take in the manifest's JSON.
//!
//! Architectures, versions, types and parameters are stored as strings.

use crate::{Arch, Param, Type, Version};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Stores a type as a JSON string, through the two functions that are given.
macro_rules! stored_as_text {
    ($ty:ty, encode: $encode:expr, decode: $decode:expr) => {
        impl Serialize for $ty {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&$encode(self))
            }
        }

        impl<'de> Deserialize<'de> for $ty {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                $decode(&text).map_err(de::Error::custom)
            }
        }
    };
}

stored_as_text!(Arch, encode: Arch::to_string, decode: str::parse);
stored_as_text!(Version, encode: Version::to_string, decode: str::parse);
stored_as_text!(Type, encode: Type::encode, decode: Type::decode);
stored_as_text!(Param, encode: Param::encode, decode: Param::decode);
