//! Lists the functions of an object that are to get a binding.

use super::debug_info::address;
use cuda_image::__private::demangle;
use cuda_image::__private::manifest::HostSymbol;
use object::{File, Object, ObjectComdat, ObjectSection, ObjectSymbol, RelocationTarget, Symbol, SymbolKind};
use std::collections::{BTreeSet, HashSet};

/// What is known of a source before its object is read.
#[derive(Debug, Default)]
pub struct Known {
    /// The symbols of its kernels. Their launch stubs have the same ones, but are not for Rust to call.
    pub kernels: BTreeSet<String>,
    /// Our own function in it.
    pub anchor: String,
    /// What `instantiate` asks for.
    pub instances: Vec<InstanceVariable>,
}

#[derive(Debug)]
pub struct InstanceVariable {
    /// The variable that holds the instance's address.
    pub symbol: String,
    pub cpp: String,
    pub rust_name: String,
}

pub struct Wanted {
    /// The binding's name.
    pub name: String,
    /// The function's name in C++.
    pub cpp: String,
    pub symbol: HostSymbol,
    /// The function's own symbol, if that can be told.
    pub function_symbol: Option<String>,
    /// Its address. gcc gives no symbol for a `static` function.
    pub address: Option<u64>,
}

pub fn wanted(file: &File<'_>, known: &Known) -> Vec<Wanted> {
    // Whether an `inline` function is in an object depends on how it was optimised.
    let inline_sections: HashSet<_> = file.comdats().flat_map(|comdat| comdat.sections()).collect();
    let mut wanted = Vec::new();
    for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && !symbol.is_local()) {
        let Ok(name) = symbol.name() else { continue };
        let is_defined = symbol.section_index().is_some_and(|section| !inline_sections.contains(&section));
        let is_users = name != known.anchor && name != "main" && !known.kernels.contains(name);
        // The compiler puts a `.` in the names of a function's clones, and of what chooses among them.
        if is_defined && is_users && !name.starts_with("_Z") && !name.contains('.') {
            let name = name.to_owned();
            let symbol = HostSymbol::Function(name.clone());
            wanted.push(Wanted { cpp: name.clone(), function_symbol: Some(name.clone()), address: None, name, symbol });
        }
    }
    for InstanceVariable { symbol, cpp, rust_name } in &known.instances {
        let function = pointee(file, symbol);
        let function_symbol = function.as_ref().and_then(|function| function.name().ok()).map(str::to_owned);
        let address = function.as_ref().filter(|function| function.is_definition()).map(address);
        // In relocatable code, a private kernel's symbol has a prefix that its stub's lacks. clang marks a private stub's
        // symbol in a way that demangling drops.
        let is_kernel = |function: &String| {
            let name = demangle(function).to_string();
            known.kernels.iter().any(|kernel| kernel.ends_with(function) || demangle(kernel).to_string() == name)
        };
        if !function_symbol.as_ref().is_some_and(is_kernel) {
            let symbol = HostSymbol::Pointer(symbol.clone());
            wanted.push(Wanted { name: rust_name.clone(), cpp: cpp.clone(), symbol, function_symbol, address });
        }
    }
    wanted
}

/// The symbol of the function whose address a variable holds. The variable has a section of its own.
fn pointee<'a, 'f>(file: &'f File<'a>, variable: &str) -> Option<Symbol<'a, 'f>> {
    let section = file.section_by_index(file.symbol_by_name(variable)?.section_index()?).ok()?;
    let (_, relocation) = section.relocations().next()?;
    let RelocationTarget::Symbol(index) = relocation.target() else { return None };
    let mut target = file.symbol_by_index(index).ok()?;
    if target.kind() == SymbolKind::Section {
        let section = target.section_index();
        target =
            file.symbols().find(|symbol| symbol.kind() == SymbolKind::Text && symbol.section_index() == section)?;
    }
    Some(target)
}
