//! The templates that a source is asked to instantiate: single ones with a name, and whole products of arguments.

use crate::base::error::{Result, bail};

/// The most instances that one product may have.
const MAX_PRODUCT: usize = 4096;

/// A kernel template to instantiate or, in a library, a C++ host function to bind.
#[derive(Clone, Debug)]
pub struct Instance {
    /// Such as `reduce<float, 256>`.
    pub cpp: String,
    /// The name of its handle, if the user has given one.
    pub rust_name: Option<String>,
}

/// What one call of `instantiate` or `instantiate_each` asks for.
#[derive(Clone, Debug)]
pub enum Instantiation {
    One { cpp: String, rust_name: String },
    Product { template: String, choices: Vec<Vec<String>> },
}

impl Instance {
    /// An identifier that tells it from the other instances of its source.
    pub fn id(&self) -> String {
        self.rust_name.clone().unwrap_or_else(|| format!("_{}", &blake3::hash(self.cpp.as_bytes()).to_hex()[..16]))
    }

    /// What the compiler's messages give as its file.
    pub fn origin(&self) -> String {
        let is_plain = |c: char| c.is_alphanumeric() || " _:<>,*-".contains(c);
        let name = self.rust_name.clone().unwrap_or_else(|| self.cpp.replace(|c| !is_plain(c), "_"));
        format!("instantiate {name}")
    }

    /// Prepared bundles store this.
    pub fn describe(&self) -> String {
        match &self.rust_name {
            Some(rust_name) => format!("instantiate {} as {rust_name}", self.cpp),
            None => format!("instantiate {}", self.cpp),
        }
    }

    /// The names that find its kernel, beside the kernel's own.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let spelling = Vec::from_iter(self.cpp.split_whitespace()).join(" ");
        self.rust_name.clone().into_iter().chain([spelling])
    }
}

impl Instantiation {
    /// What messages call it.
    pub fn title(&self) -> &str {
        match self {
            Self::One { cpp, .. } => cpp,
            Self::Product { template, .. } => template,
        }
    }

    pub fn instances(&self) -> Result<Vec<Instance>> {
        match self {
            Self::One { cpp, rust_name } => Ok(vec![Instance { cpp: cpp.clone(), rust_name: Some(rust_name.clone()) }]),
            Self::Product { template, choices } => product(template, choices),
        }
    }
}

fn product(template: &str, choices: &[Vec<String>]) -> Result<Vec<Instance>> {
    let count = choices.iter().fold(1usize, |count, values| count.saturating_mul(values.len()));
    if choices.is_empty() || count == 0 {
        bail!("cannot instantiate `{template}` with an empty list; give a list of values for each of its arguments");
    }
    if count > MAX_PRODUCT {
        bail!("cannot instantiate `{template}` more than {MAX_PRODUCT} times in one call; give fewer values");
    }
    let mut combinations: Vec<Vec<&str>> = vec![Vec::new()];
    for values in choices {
        if let Some((_, twice)) = values.iter().enumerate().find(|(at, value)| values[..*at].contains(value)) {
            bail!("cannot instantiate `{template}` twice for `{twice}`; list it once");
        }
        let with = |start: &[_], value| [start, &[value]].concat();
        combinations =
            combinations.iter().flat_map(|start| values.iter().map(|value| with(start, value.as_str()))).collect();
    }
    let instance =
        |arguments: &Vec<&str>| Instance { cpp: format!("{template}<{}>", arguments.join(", ")), rust_name: None };
    Ok(combinations.iter().map(instance).collect())
}
