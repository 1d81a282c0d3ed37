//! The objects and archives that a library takes as they are, such as a vendor's. Their relocatable device code joins its link.

use crate::base::error::Result;
use crate::plan::Input;
use crate::product::recipe::{Code, ReadyInput};
use crate::stage::host::{ArchivedObject, is_device_linked, objects_in};
use crate::stage::link::device_objects;

pub struct Prebuilt<'a> {
    pub input: &'a Input,
    pub objects: Vec<ArchivedObject<'a>>,
    pub linked_as: LinkedAs,
}

/// How the host's linker gets the objects.
#[derive(Clone, Copy, PartialEq)]
pub enum LinkedAs {
    /// They are an input, and go into the library's own archive.
    Members,
    /// `link` names their archive.
    Dependency,
}

impl<'a> Prebuilt<'a> {
    pub fn new(input: &'a Input, linked_as: LinkedAs) -> Result<Self> {
        Ok(Self { input, objects: objects_in(&input.file, &input.bytes)?, linked_as })
    }

    /// The device code that is yet to be linked, if it has any.
    pub fn relocatable_code(&self) -> Result<Option<ReadyInput<'a>>> {
        if self.objects.iter().any(|object| is_device_linked(object.bytes)) {
            return Ok(None);
        }
        let mut objects = device_objects(self.input)?;
        objects.retain(|object| !object.is_finished());
        Ok((!objects.is_empty()).then_some(ReadyInput { input: self.input, code: Code::Compiled(objects) }))
    }
}
