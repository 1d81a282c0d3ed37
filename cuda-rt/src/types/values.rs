//! Checks that bytes from the device are a valid value of a Rust type.
//!
//! Device memory can hold any bytes, but a `bool`, for one, may not. A type's [`Values`] take the bytes that were read
//! from a variable, and either accept them or say what is [`Invalid`].

/// The valid values of a type.
#[derive(Clone, Copy)]
pub enum Values {
    /// All bytes are valid.
    Any,
    /// One byte, which is 0 or 1.
    Bool,
    /// The elements of an array.
    Array {
        /// The values of each.
        element: &'static Values,
        /// The size of each.
        stride: usize,
        /// How many there are.
        len: usize,
    },
    /// The fields of a struct that may have invalid values, each after its offset.
    Fields(&'static [(usize, Values)]),
    /// An imported type, with this name, that has invalid values which we cannot tell from the valid ones.
    Unknown(&'static str),
}

/// Why bytes cannot be taken for a value.
#[derive(PartialEq, Eq, Debug)]
pub enum Invalid {
    /// The `bool` at this offset is neither 0 nor 1.
    Bool { offset: usize, byte: u8 },
    /// The value has an imported type, with this name, whose bytes cannot be checked.
    Unknown(&'static str),
}

impl Values {
    /// Whether all bytes are valid, so that none need be looked at.
    pub(crate) fn is_any(&self) -> bool {
        match self {
            Self::Any => true,
            Self::Bool | Self::Unknown(_) => false,
            Self::Array { element, .. } => element.is_any(),
            Self::Fields(fields) => fields.iter().all(|(_, values)| values.is_any()),
        }
    }

    /// Checks the value that starts at `offset` in `bytes`.
    pub(crate) fn check(&self, bytes: &[u8], offset: usize) -> Result<(), Invalid> {
        match *self {
            Self::Any => {}
            Self::Bool => {
                let byte = bytes[offset];
                if byte > 1 {
                    return Err(Invalid::Bool { offset, byte });
                }
            }
            Self::Array { element, stride, len } => {
                if !element.is_any() {
                    for index in 0..len {
                        element.check(bytes, offset + index * stride)?;
                    }
                }
            }
            Self::Fields(fields) => {
                for (field_offset, values) in fields {
                    values.check(bytes, offset + field_offset)?;
                }
            }
            Self::Unknown(name) => return Err(Invalid::Unknown(name)),
        }
        Ok(())
    }
}

#[test]
fn every_bool_is_checked() {
    const PAIR: Values = Values::Fields(&[(0, Values::Any), (1, Values::Bool)]);
    let pairs = Values::Array { element: &PAIR, stride: 2, len: 2 };
    assert_eq!(pairs.check(&[9, 0, 9, 1], 0), Ok(()));
    assert_eq!(pairs.check(&[9, 0, 9, 2], 0), Err(Invalid::Bool { offset: 3, byte: 2 }));
    assert_eq!(Values::Fields(&[(0, Values::Unknown("Mode"))]).check(&[0], 0), Err(Invalid::Unknown("Mode")));
}
