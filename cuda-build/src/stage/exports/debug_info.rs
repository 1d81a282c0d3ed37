//! Reads the DWARF debug information of one object, which is a tree of entries.
//!
//! What cannot be read is `None` or empty, so that it costs only the functions that lead to it.

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt, DwTag, Dwarf, EndianSlice, LittleEndian, UnitOffset};
use object::{File, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

/// The most entries that are looked up for one object. A type can hold another twice, on each of many levels.
const MAX_LOOKUPS: usize = if cfg!(fuzzing) { 1 << 16 } else { 1 << 22 };
/// The most entries that a definition is followed through, to the declaration that has the rest of its attributes.
const MAX_ORIGINS: usize = 4;
const SECTIONS: [&str; 5] = [".debug_info", ".debug_abbrev", ".debug_str", ".debug_str_offsets", ".debug_addr"];
/// Where the entries of DWARF 5's tables start. An object has one unit, and so one header in each.
const TABLE_START: usize = 8;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// The bytes of the sections that we read, by name.
pub struct Sections(HashMap<&'static str, Vec<u8>>);

impl Sections {
    /// In an object, the offsets from one section into another are left to the linker.
    pub fn relocated(file: &File<'_>) -> Self {
        let relocate = |name: &'static str| {
            let section = file.section_by_name(name)?;
            let mut bytes = section.data().ok()?.to_vec();
            for (at, relocation) in section.relocations() {
                if let RelocationTarget::Symbol(index) = relocation.target()
                    && relocation.kind() == RelocationKind::Absolute
                    && !relocation.has_implicit_addend()
                {
                    let value = address(&file.symbol_by_index(index).ok()?).wrapping_add_signed(relocation.addend());
                    let len = usize::from(relocation.size() / 8).min(8);
                    bytes
                        .get_mut(usize::try_from(at).ok()?..)?
                        .get_mut(..len)?
                        .copy_from_slice(&value.to_le_bytes()[..len]);
                }
            }
            Some((name, bytes))
        };
        Self(SECTIONS.into_iter().filter_map(relocate).collect())
    }
}

/// A made-up address that tells the symbol's section too, in the upper half. An offset has only the lower half.
pub fn address(symbol: &object::Symbol<'_, '_>) -> u64 {
    let section = symbol.section_index().map_or(0, |index| index.0 as u64);
    section << 32 | symbol.address()
}

pub struct DebugInfo<'a> {
    dwarf: Dwarf<Reader<'a>>,
    header: gimli::UnitHeader<Reader<'a>>,
    abbreviations: gimli::Abbreviations,
    children: RefCell<HashMap<UnitOffset, Rc<[UnitOffset]>>>,
    lookups: Cell<usize>,
}

/// A debugging information entry: a type, a function, a member and so on.
#[derive(Clone)]
pub struct Die<'a> {
    info: &'a DebugInfo<'a>,
    entry: DebuggingInformationEntry<Reader<'a>>,
}

impl<'a> DebugInfo<'a> {
    pub fn parse(sections: &'a Sections) -> Option<Self> {
        let section = |id: gimli::SectionId| {
            let bytes = sections.0.get(id.name()).map_or(&[][..], Vec::as_slice);
            Ok::<_, gimli::Error>(EndianSlice::new(bytes, LittleEndian))
        };
        let dwarf = Dwarf::load(section).ok()?;
        let header = dwarf.units().next().ok()??;
        let abbreviations = header.abbreviations(&dwarf.debug_abbrev).ok()?;
        Some(Self { dwarf, header, abbreviations, children: RefCell::default(), lookups: Cell::new(0) })
    }

    /// The entry of the whole source.
    pub fn root(&'a self) -> Option<Die<'a>> {
        self.die(self.header.root_offset())
    }

    fn die(&'a self, offset: UnitOffset) -> Option<Die<'a>> {
        if self.is_exhausted() {
            return None;
        }
        self.lookups.set(self.lookups.get() + 1);
        Some(Die { info: self, entry: self.header.entry(&self.abbreviations, offset).ok()? })
    }

    /// Whether the limit has been reached, so that what has been read may lack parts.
    pub fn is_exhausted(&self) -> bool {
        self.lookups.get() >= MAX_LOOKUPS
    }

    /// In rising order.
    fn child_offsets(&self, parent: UnitOffset) -> Rc<[UnitOffset]> {
        let read = || {
            let mut offsets = Vec::new();
            let mut tree = self.header.entries_tree(&self.abbreviations, Some(parent)).ok()?;
            let mut children = tree.root().ok()?.children();
            while let Some(child) = children.next().ok()? {
                offsets.push(child.entry().offset());
            }
            Some(offsets)
        };
        self.children.borrow_mut().entry(parent).or_insert_with(|| read().unwrap_or_default().into()).clone()
    }
}

impl<'a> Die<'a> {
    /// A number that no other entry of the object has.
    pub fn id(&self) -> usize {
        self.entry.offset().0
    }

    pub fn tag(&self) -> DwTag {
        self.entry.tag()
    }

    pub fn is_record(&self) -> bool {
        matches!(self.tag(), gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type)
    }

    pub fn children(&self) -> Vec<Self> {
        self.info.child_offsets(self.entry.offset()).iter().map_while(|&offset| self.info.die(offset)).collect()
    }

    /// The namespaces, classes and functions that it is in, outermost first.
    pub fn ancestors(&self) -> Vec<Self> {
        let own = self.entry.offset();
        let mut ancestors = Vec::new();
        let mut parent = self.info.header.root_offset();
        // An entry lies between its parent and that parent's next sibling.
        while let children = self.info.child_offsets(parent)
            && let Some(&child) = children[..children.partition_point(|&child| child <= own)].last()
            && child != own
            && let Some(ancestor) = self.info.die(child)
        {
            ancestors.push(ancestor);
            parent = child;
        }
        ancestors
    }

    /// Whether the entry itself has the attribute.
    pub fn has(&self, name: DwAt) -> bool {
        self.entry.has_attr(name)
    }

    /// The entry's attribute, or that of the declaration which it completes.
    fn attribute(&self, name: DwAt) -> Option<AttributeValue<Reader<'a>>> {
        let origin = |die: &Self| {
            let origin =
                [gimli::DW_AT_specification, gimli::DW_AT_abstract_origin].map(|name| die.entry.attr_value(name));
            die.follow(origin.into_iter().flatten().next()?)
        };
        let own = self.entry.attr_value(name);
        own.or_else(|| {
            std::iter::successors(origin(self), origin).take(MAX_ORIGINS).find_map(|die| die.entry.attr_value(name))
        })
    }

    fn follow(&self, reference: AttributeValue<Reader<'a>>) -> Option<Self> {
        let AttributeValue::UnitRef(offset) = reference else { return None };
        self.info.die(offset)
    }

    /// The [`address`] of a function's code.
    pub fn address(&self) -> Option<u64> {
        match self.entry.attr_value_raw(gimli::DW_AT_low_pc)? {
            AttributeValue::Addr(address) => Some(address),
            AttributeValue::DebugAddrIndex(index) => self
                .info
                .dwarf
                .debug_addr
                .get_address(self.info.header.address_size(), gimli::DebugAddrBase(TABLE_START), index)
                .ok(),
            _ => None,
        }
    }

    /// The entry that a copy of an inlined function was made from.
    pub fn original(&self) -> Option<Self> {
        self.follow(self.entry.attr_value(gimli::DW_AT_abstract_origin)?)
    }

    /// The declaration that it completes, which is in the function's namespace, or else itself.
    pub fn declaration(&self) -> Self {
        let declared = self.entry.attr_value(gimli::DW_AT_specification).and_then(|reference| self.follow(reference));
        declared.unwrap_or_else(|| self.clone())
    }

    /// What it names, if it is a `using` declaration. clang does not describe those of a class.
    pub fn imported(&self) -> Option<Self> {
        self.follow(self.entry.attr_value(gimli::DW_AT_import)?)
    }

    pub fn flag(&self, name: DwAt) -> bool {
        matches!(self.attribute(name), Some(AttributeValue::Flag(true)))
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.entry.attr_value_raw(name)?.udata_value()
    }

    /// An enumerator's value. A negative one may come as the unsigned number with the same bits.
    pub fn constant(&self) -> Option<i128> {
        match self.entry.attr_value_raw(gimli::DW_AT_const_value)? {
            AttributeValue::Sdata(value) => Some(value.into()),
            other => other.udata_value().map(i128::from),
        }
    }

    pub fn text(&self, name: DwAt) -> Option<&'a str> {
        let DebugInfo { dwarf, header, .. } = self.info;
        let value = match self.attribute(name)? {
            AttributeValue::DebugStrOffsetsIndex(index) => {
                let start = gimli::DebugStrOffsetsBase(TABLE_START);
                AttributeValue::DebugStrRef(dwarf.debug_str_offsets.get_str_offset(header.format(), start, index).ok()?)
            }
            other => other,
        };
        value.string_value(&dwarf.debug_str)?.to_string().ok()
    }

    pub fn name(&self) -> Option<&'a str> {
        self.text(gimli::DW_AT_name)
    }

    /// The entry's type, or the one that it points to or qualifies.
    pub fn ty(&self) -> TypeOf<'a> {
        match self.attribute(gimli::DW_AT_type) {
            None => TypeOf::Void,
            Some(reference) => self.follow(reference).map_or(TypeOf::Unreadable, TypeOf::Entry),
        }
    }
}

#[derive(Clone)]
pub enum TypeOf<'a> {
    Void,
    Entry(Die<'a>),
    Unreadable,
}

impl<'a> TypeOf<'a> {
    pub fn entry(self) -> Option<Die<'a>> {
        match self {
            Self::Entry(die) => Some(die),
            Self::Void | Self::Unreadable => None,
        }
    }
}
