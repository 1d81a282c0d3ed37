//! Finds a parameter that a declaration has in another place than C++. Between two of one type, only their names show that.

use cuda_image::__private::differ_only_in_style;
use syn::ext::IdentExt;
use syn::{Error, Ident, Result};

/// Refuses `declared`, which is at `index`, if it is the name of another of the C++ parameters.
pub fn check(declared: &Ident, index: usize, cpp_names: &[&str], note: &str) -> Result<()> {
    let name = declared.unraw().to_string();
    let positions = |is_match: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..cpp_names.len()).filter(|&at| !is_made_up(cpp_names[at]) && is_match(cpp_names[at])).collect()
    };
    let mut namesakes = positions(&|cpp_name| cpp_name == name);
    if namesakes.is_empty() {
        namesakes = positions(&|cpp_name| differ_only_in_style(cpp_name, &name));
    }
    match namesakes.first() {
        Some(&at) if !namesakes.contains(&index) => {
            let message = format!(
                "`{}` is parameter {} in C++, where parameter {} is `{}`; put it in that place, or give it another name\n{note}",
                cpp_names[at],
                at + 1,
                index + 1,
                cpp_names[index]
            );
            Err(Error::new(declared.span(), message))
        }
        _ => Ok(()),
    }
}

/// Whether it is what the manifest calls a parameter that has no name. bindgen counts those from 1, and we from 0.
fn is_made_up(name: &str) -> bool {
    name.strip_prefix("arg").is_some_and(|number| number.parse::<usize>().is_ok())
}
