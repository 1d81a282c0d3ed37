//! Describes one host function.

use super::debug_info::{DebugInfo, Die, TypeOf};
use super::layout::{self, Bare, Use};
use super::names::{MAX_CALLBACK_DEPTH, declaration, name_in_source};
use super::passing::{Convention, Passing};
use super::symbols::Wanted;
use super::types::Types;
use cuda_image::__private::manifest::{HostParam, HostSymbol, HostType, Prototype};
use cuda_image::{MAX_TYPE_DEPTH, Type};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

pub const UNDESCRIBED: &str = "the host compiler does not describe it";
/// The variable that nvcc puts in the host's stand-in for a `__device__` function, which only ends the program.
const DEVICE_FUNCTION_MARK: &str = "___";

#[derive(Clone, Serialize, Deserialize)]
pub struct Function {
    /// The C name, or the one that the user chose for an instance.
    pub name: String,
    /// The C name, or the instance as the user spelled it.
    pub cpp_name: String,
    pub signature: String,
    pub symbol: HostSymbol,
    pub prototype: Prototype,
    /// A variadic function has none.
    pub convention: Option<Convention>,
    pub claims: Vec<Claim>,
}

/// What a function's description takes for granted, and only the compiler can confirm.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Claim {
    /// The struct or union with this name is passed in this way. The name of a typedef has no keyword.
    Passed { keyword: String, name: String, passing: Passing },
    /// The function, or the pointer to one, with this name has the target's usual calling convention.
    Convention { function: String },
    /// So has a callback.
    CallbackConvention,
}

impl Claim {
    fn passed(bare: &Bare<'_>, passing: &Passing) -> Option<Self> {
        let record = bare.ty.clone().entry().filter(Die::is_record)?;
        let (keyword, named) = match bare.typedefs.last() {
            Some(typedef) if record.name().is_none() => ("", typedef),
            _ if record.tag() == gimli::DW_TAG_union_type => ("union", &record),
            _ => ("struct", &record),
        };
        Some(Self::Passed { keyword: keyword.to_owned(), name: name_in_source(named), passing: passing.clone() })
    }
}

/// The functions and variables that a source defines.
pub struct Definitions<'a> {
    by_symbol: HashMap<&'a str, Die<'a>>,
    by_address: HashMap<u64, Die<'a>>,
}

impl<'a> Definitions<'a> {
    pub fn index(info: &'a DebugInfo<'a>) -> Self {
        let mut by_symbol = HashMap::new();
        let mut by_address = HashMap::new();
        let mut scopes = Vec::from_iter(info.root());
        while let Some(scope) = scopes.pop() {
            for die in scope.children() {
                if let Some(address) = die.address() {
                    by_address.insert(address, die.original().unwrap_or_else(|| die.clone()));
                }
                // A copy of a function that is also inlined has fewer attributes than the original.
                let is_definition = !die.has(gimli::DW_AT_declaration) && !die.has(gimli::DW_AT_abstract_origin);
                match die.tag() {
                    gimli::DW_TAG_namespace => scopes.push(die),
                    gimli::DW_TAG_subprogram | gimli::DW_TAG_variable if is_definition => {
                        let plain_name = || die.name().filter(|_| die.flag(gimli::DW_AT_external));
                        if let Some(symbol) = die.text(gimli::DW_AT_linkage_name).or_else(plain_name) {
                            by_symbol.entry(symbol).or_insert(die);
                        }
                    }
                    _ => {}
                }
            }
        }
        Self { by_symbol, by_address }
    }

    /// The function's own entry or, for an instance that has none, its type, which lacks the parameters' names.
    fn find(&self, wanted: &Wanted) -> Option<Die<'a>> {
        let own = wanted.function_symbol.as_deref().and_then(|symbol| self.by_symbol.get(symbol));
        let own = own.or_else(|| self.by_address.get(&wanted.address?)).cloned();
        own.filter(|die| die.tag() == gimli::DW_TAG_subprogram).or_else(|| {
            let HostSymbol::Pointer(variable) = &wanted.symbol else { return None };
            function_behind(&Bare::type_of(self.by_symbol.get(variable.as_str())?)?)
        })
    }
}

/// The type of the function that a bare type points to.
fn function_behind<'a>(pointer: &Die<'a>) -> Option<Die<'a>> {
    let pointee = Bare::type_of(pointer).filter(|_| layout::is_pointer(pointer))?;
    (pointee.tag() == gimli::DW_TAG_subroutine_type).then_some(pointee)
}

pub struct FunctionReader<'r, 'a> {
    pub definitions: &'r Definitions<'a>,
    pub types: &'r mut Types<'a>,
    pub is_x86: bool,
    pub claims: Vec<Claim>,
}

/// A prototype, with how its values are passed.
struct Callable {
    prototype: Prototype,
    convention: Convention,
}

/// A parameter or a result.
struct Value {
    ty: HostType,
    passing: Passing,
}

impl<'a> FunctionReader<'_, 'a> {
    /// `None` for a function that is not for the host to call.
    pub fn read(mut self, wanted: &Wanted) -> Result<Option<Function>, String> {
        let function = self.describe(wanted);
        // Past the limit, whatever has been read may lack parts, and so may the reason for a refusal.
        if self.types.info.is_exhausted() { Err("its file has too many types to read".to_owned()) } else { function }
    }

    fn describe(&mut self, wanted: &Wanted) -> Result<Option<Function>, String> {
        let die = self.definitions.find(wanted).ok_or(UNDESCRIBED)?;
        if is_device_function(&die) {
            return Ok(None);
        }
        let Callable { prototype, convention } = self.callable(&die, MAX_CALLBACK_DEPTH)?;
        let function = match &wanted.symbol {
            HostSymbol::Function(_) => name_in_source(&die.declaration()),
            HostSymbol::Pointer(variable) => variable.clone(),
        };
        self.claims.push(Claim::Convention { function });
        let mut params: Vec<_> =
            parameters(&die).iter().map(|param| declaration(param.ty(), param.name().unwrap_or_default())).collect();
        params.extend(prototype.is_variadic.then(|| "...".to_owned()));
        Ok(Some(Function {
            name: wanted.name.clone(),
            cpp_name: wanted.cpp.clone(),
            signature: declaration(result_type(&die), &format!("{}({})", wanted.cpp, params.join(", "))),
            symbol: wanted.symbol.clone(),
            convention: (!prototype.is_variadic).then_some(convention),
            prototype,
            claims: std::mem::take(&mut self.claims),
        }))
    }

    fn callable(&mut self, die: &Die<'a>, callbacks_left: usize) -> Result<Callable, String> {
        if die
            .number(gimli::DW_AT_calling_convention)
            .is_some_and(|convention| convention != u64::from(gimli::DW_CC_normal.0))
        {
            return Err("it has a calling convention of its own".to_owned());
        }
        let mut params = Vec::new();
        let mut passings = Vec::new();
        for (index, param) in parameters(die).iter().enumerate() {
            // The members of a pack have a name like `rest#0`, or none.
            let name = param.name().filter(|name| !name.contains('#')).map_or(format!("arg{index}"), str::to_owned);
            let Value { ty, passing } =
                self.value(param.ty(), callbacks_left).map_err(|why| format!("its parameter `{name}` is {why}"))?;
            params.push(HostParam { name, ty });
            passings.push(passing);
        }

        let result = result_type(die);
        let is_status = |ty: Die<'_>| ty.tag() == gimli::DW_TAG_enumeration_type && ty.name() == Some("cudaError");
        let returns_status = Bare::of(result.clone()).ty.entry().is_some_and(is_status);
        let Value { ty: returns, passing } = match returns_status {
            true => Value { ty: HostType::Status, passing: Passing::status() },
            false => self.value(result, callbacks_left).map_err(|why| format!("its result is {why}"))?,
        };
        let is_variadic = die.children().iter().any(|child| child.tag() == gimli::DW_TAG_unspecified_parameters);
        Ok(Callable {
            prototype: Prototype { params, is_variadic, returns },
            convention: Convention { params: passings, returns: passing, returns_status },
        })
    }

    /// The error completes "its parameter is".
    fn value(&mut self, ty: TypeOf<'a>, callbacks_left: usize) -> Result<Value, String> {
        let bare = Bare::of(ty.clone()).ty.entry();
        if let Some(ty) = bare.as_ref().and_then(|bare| self.special_pointer(bare, callbacks_left)) {
            return Ok(Value { ty, passing: Passing::pointer() });
        }
        let spelling = || declaration(ty.clone(), "");
        match bare.as_ref().map_or(Some(true), |bare| self.types.layouts.is_plain(bare, Use::ByValue)) {
            Some(true) => {}
            Some(false) => {
                return Err(format!("`{}`, which C++ copies with code of its own; take a pointer to it", spelling()));
            }
            None => return Err(format!("`{}`, which nests deeper than the limit of {MAX_TYPE_DEPTH}", spelling())),
        }
        let Some(value) = self.types.read(ty.clone()).filter(|value| !matches!(value, Type::Array(..))) else {
            return Err(format!("`{}`, for which Rust has no type", spelling()));
        };
        match Passing::of(&value, bare.as_ref(), self.types, self.is_x86) {
            Some(passing) => {
                self.claims.extend(Claim::passed(&Bare::of(ty.clone()), &passing));
                Ok(Value { ty: HostType::Value(value), passing })
            }
            None => Err(format!("`{}`, which Rust might pass in other registers; take a pointer to it", spelling())),
        }
    }

    /// The type of a bare pointer that is a stream or a callback.
    fn special_pointer(&mut self, bare: &Die<'a>, callbacks_left: usize) -> Option<HostType> {
        if let Some(function) = function_behind(bare) {
            let Callable { prototype, .. } = self.callable(&function, callbacks_left.checked_sub(1)?).ok()?;
            self.claims.push(Claim::CallbackConvention);
            // In C, `f()` takes anything, and Rust has no such type.
            let is_expressible = !prototype.is_variadic || !prototype.params.is_empty();
            return is_expressible.then(|| HostType::Callback(Box::new(prototype)));
        }
        let pointee = Bare::type_of(bare).filter(|_| layout::is_pointer(bare))?;
        (pointee.is_record() && pointee.name() == Some("CUstream_st")).then_some(HostType::Stream)
    }
}

fn parameters<'a>(function: &Die<'a>) -> Vec<Die<'a>> {
    let mut parameters = Vec::new();
    for child in function.children() {
        match child.tag() {
            gimli::DW_TAG_formal_parameter => parameters.push(child),
            gimli::DW_TAG_GNU_formal_parameter_pack => parameters.extend(child.children()),
            _ => {}
        }
    }
    parameters
}

/// A definition whose `auto` has turned out to be `void` has no type of its own, and so seems to have its declaration's.
fn result_type<'a>(function: &Die<'a>) -> TypeOf<'a> {
    let is_auto = |ty: Die<'_>| matches!(ty.name(), Some("auto" | "decltype(auto)"));
    if function.ty().entry().is_some_and(is_auto) { TypeOf::Void } else { function.ty() }
}

fn is_device_function(function: &Die<'_>) -> bool {
    let mut locals = function.children();
    let blocks = locals.iter().filter(|local| local.tag() == gimli::DW_TAG_lexical_block);
    locals.extend(Vec::from_iter(blocks.flat_map(Die::children)));
    locals.iter().any(|local| local.tag() == gimli::DW_TAG_variable && local.name() == Some(DEVICE_FUNCTION_MARK))
}
