//! Checks that a source's host code and its device code agree on the names of kernels and variables.
//!
//! They are compiled apart, and a symbol can hold a hash of the file or the list of architectures. If the two passes saw
//! those differently, the library would link, and then fail at launch.

use crate::base::words::is_identifier;
use cuda_image::__private::demangle;
use cuda_image::Cubin;
use std::collections::{BTreeSet, HashMap, HashSet};

/// The symbols that launch stubs register with the CUDA runtime.
#[derive(Clone, Default)]
pub struct Registered {
    pub kernels: BTreeSet<String>,
    pub variables: BTreeSet<String>,
    /// Those of the variables that the source only declares, as `extern`.
    pub extern_variables: BTreeSet<String>,
}

/// A symbol that the host code expects, and that a cubin does not have.
#[derive(PartialEq, Debug)]
pub struct Disagreement {
    pub expected: String,
    /// The symbol that the cubin has for the same C++ name.
    pub found: Option<String>,
}

impl Registered {
    pub fn in_stubs(stubs: &str) -> Self {
        // The arguments are a handle, the host's function in parentheses, the symbol and a limit.
        let kernel = |call: &str| symbol(after_parentheses(call)?.strip_prefix(',')?);
        // The symbol and the host's variable are in parentheses, and the next argument says whether it is `extern`.
        let extern_variable = |call: &str| {
            let is_extern = after_parentheses(call)?.starts_with(", 1,");
            symbol(call.strip_prefix('(').filter(|_| is_extern)?)
        };
        Self {
            kernels: stubs.split("__cudaRegisterEntry(").skip(1).filter_map(kernel).collect(),
            variables: stubs.split("__shadow_var(").skip(1).filter_map(symbol).collect(),
            extern_variables: stubs.split("__shadow_var").skip(1).filter_map(extern_variable).collect(),
        }
    }

    /// Whether the source has the definition of a variable.
    pub fn defines(&self, variable: &str) -> bool {
        self.variables.contains(variable) && !self.extern_variables.contains(variable)
    }

    /// The first disagreement with `cubin`. Unless the stubs are `of_this_cubin`, its architecture may lack a kernel.
    pub fn check(&self, cubin: &Cubin<'_>, of_this_cubin: bool) -> Option<Disagreement> {
        let kernels = cubin.kernels().iter().map(|kernel| kernel.symbol).collect();
        let variables = cubin.variables().iter().map(|variable| variable.symbol).collect();
        // A variable that nothing uses may be left out.
        compare(&self.kernels, &kernels, of_this_cubin).or_else(|| compare(&self.variables, &variables, false))
    }
}

/// What follows the first pair of parentheses.
fn after_parentheses(text: &str) -> Option<&str> {
    let mut depth = 0;
    let close = text.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        c == ')' && depth == 0
    })?;
    Some(&text[close + 1..])
}

/// The first of some arguments, if it is a symbol.
fn symbol(arguments: &str) -> Option<String> {
    let first = arguments.split_once(',')?.0.trim();
    is_identifier(first).then(|| first.to_owned())
}

fn compare(expected: &BTreeSet<String>, present: &HashSet<&str>, must_have_all: bool) -> Option<Disagreement> {
    let missing: Vec<_> = expected.iter().filter(|symbol| !present.contains(symbol.as_str())).collect();
    if missing.is_empty() {
        return None;
    }
    // Demangling drops the parts of a name that could differ.
    let unexpected = present.iter().filter(|symbol| !expected.contains(**symbol));
    let by_name: HashMap<String, &str> = unexpected.map(|symbol| (demangle(symbol).to_string(), *symbol)).collect();
    missing.into_iter().find_map(|symbol| {
        let found = by_name.get(&demangle(symbol).to_string()).map(|found| found.to_string());
        (found.is_some() || must_have_all).then(|| Disagreement { expected: symbol.clone(), found })
    })
}

#[test]
fn a_kernel_may_be_absent_but_not_renamed() {
    let stubs = "{ __cudaRegisterEntry(__T0, ((void ( *)(float *, int))k< 1, 2> ), _ZN3cub10CUB_1_SM_81kEv, (P<(int)1, float, 2>::N)); \
                 __cudaRegisterVariable(__T0, __shadow_var(counter,::counter), 0, 4UL, 0, 0); \
                 __cudaRegisterVariable(__T0, __shadow_var(table,::table), 1, 16UL, 1, 0); }";
    let Registered { kernels, variables, extern_variables } = Registered::in_stubs(stubs);
    assert_eq!(Vec::from_iter(variables), ["counter", "table"]);
    assert_eq!(Vec::from_iter(extern_variables), ["table"]);
    let expected = "_ZN3cub10CUB_1_SM_81kEv".to_owned();
    assert_eq!(compare(&kernels, &HashSet::from([expected.as_str()]), true), None);
    assert_eq!(compare(&kernels, &HashSet::from(["other"]), false), None);
    let absent = Disagreement { expected: expected.clone(), found: None };
    assert_eq!(compare(&kernels, &HashSet::from(["other"]), true), Some(absent));
    let renamed = Disagreement { expected, found: Some("_ZN3cub10CUB_1_SM_91kEv".to_owned()) };
    assert_eq!(compare(&kernels, &HashSet::from(["_ZN3cub10CUB_1_SM_91kEv"]), false), Some(renamed));
}
