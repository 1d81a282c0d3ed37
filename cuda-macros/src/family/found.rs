//! Finds the values of the keys that a declaration gives none, in the names of the compiled kernels or functions.

use super::axis::{Axis, Kind, Value};
use super::name::{CPP_TYPES, spell};
use cuda_image::__private::{canonical_name, did_you_mean};
use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Error, Generics, Ident, LitStr, Result};

/// It stands in a canonical name for a key. The key's position and `_` follow it.
const MARK: &str = "__key";

/// The compiled code that a declaration is for.
pub struct Compiled<'a> {
    /// `None` if only documentation is being built.
    pub names: Option<Vec<String>>,
    pub pattern: &'a LitStr,
    pub generics: &'a Generics,
    pub runtime: &'a TokenStream,
}

impl Compiled<'_> {
    /// The axes, with all the keys that stand alone joined as one. That has the combinations that exist.
    pub fn complete(&self, each: &[Axis]) -> Result<Vec<Axis>> {
        let alone = Vec::from_iter(each.iter().filter(|axis| axis.rows.is_empty()).map(|axis| axis.keys[0].clone()));
        if alone.is_empty() {
            return Ok(each.to_vec());
        }
        let mut axes = Vec::from_iter(each.iter().filter(|axis| !axis.rows.is_empty()).cloned());

        let rows = match &self.names {
            Some(names) => self.rows(names, &alone, &axes)?,
            None => vec![
                alone
                    .iter()
                    .filter_map(|key| self.value(key, if self.is_type(key) { "f32" } else { "0" }, false))
                    .collect(),
            ],
        };
        axes.push(Axis { keys: alone, rows });
        Ok(axes)
    }

    /// The distinct values of `alone`, in the names that have one of the `listed` values for each other key.
    fn rows(&self, names: &[String], alone: &[Ident], listed: &[Axis]) -> Result<Vec<Vec<Value>>> {
        let keys = Vec::from_iter(alone.iter().chain(listed.iter().flat_map(|axis| &axis.keys)));
        let columns =
            listed.iter().flat_map(|axis| (0..axis.keys.len()).map(|at| axis.rows.iter().map(move |row| &row[at])));
        let columns = Vec::from_iter(columns);
        let marked = |text: String, (position, key): (usize, &&Ident)| {
            text.replace(&format!("{{{}}}", key.unraw()), &format!("{MARK}{position}_"))
        };
        let pattern = canonical_name(&keys.iter().enumerate().fold(self.pattern.value(), marked));
        let is_cpp =
            |position| pattern.split(&format!("{MARK}{position}_")).next().is_some_and(|before| depth(before) > 0);
        // A part of a word must make sense, so that `affine_strided_f32` is no member of `affine_{T}`.
        let takes = |position: usize, text: &str| match position.checked_sub(alone.len()) {
            Some(other) => columns[other].clone().any(|value| canonical_name(&spell(value, is_cpp(position))) == text),
            None => is_cpp(position) || self.value(keys[position], text, false).is_some(),
        };
        let mut rows = Vec::new();
        for name in names {
            let (canonical, mut texts) = (canonical_name(name), vec![None; keys.len()]);
            if !fits(&pattern, &canonical, &takes, &mut texts) {
                continue;
            }
            let mut row = Vec::new();
            for (position, (key, text)) in alone.iter().zip(texts).enumerate() {
                let Some(text) = text else {
                    return Err(Error::new(
                        key.span(),
                        format!("the name has no `{{{key}}}` to take its values from; put it in `name = \"...\"`"),
                    ));
                };
                let message = format!(
                    "`{name}` has `{text}` for `{key}`, which is no type that the macro knows; check the order of the keys, or list the values, like `{key} = [...]`"
                );
                row.push(self.value(key, text, is_cpp(position)).ok_or_else(|| Error::new(key.span(), message))?);
            }
            rows.push(row);
        }
        if rows.is_empty() {
            let pattern = self.pattern.value();
            let hint = did_you_mean(&pattern, names.iter().map(String::as_str));
            let message = format!(
                "no compiled name fits `{pattern}`; give it each of the template's arguments, and instantiate that in the build script{hint}"
            );
            return Err(Error::new(self.pattern.span(), message));
        }
        let number = |value: &Value| if let Kind::Integer(number) = value.kind { number } else { 0 };
        let order = |row: &Vec<Value>| Vec::from_iter(row.iter().map(|value| (number(value), value.label())));
        rows.sort_by_cached_key(order);
        rows.dedup_by_key(|row| order(row));
        Ok(rows)
    }

    fn is_type(&self, key: &Ident) -> bool {
        self.generics.type_params().any(|parameter| parameter.ident == *key)
    }

    /// The value that is spelled as `text`, among template arguments or else as a part of a name.
    fn value(&self, key: &Ident, text: &str, is_cpp: bool) -> Option<Value> {
        let word = text.replace(' ', "");
        let kind = if self.is_type(key) {
            let cpp = if text == "char" { "signed char" } else { text };
            let is_spelled = |(rust, known): &&(&str, &str)| {
                if is_cpp { canonical_name(known) == cpp } else { rust.to_lowercase() == text }
            };
            // The small floats are those of this crate, since the others may be no dependency.
            let (rust, _) = CPP_TYPES.iter().filter(|(rust, _)| !matches!(*rust, "f16" | "bf16")).find(is_spelled)?;
            let (name, runtime) = (Ident::new(rust, key.span()), self.runtime);
            let is_ours = rust.starts_with(char::is_uppercase);
            Kind::Type(syn::parse2(if is_ours { quote!(#runtime::#name) } else { quote!(#name) }).ok()?)
        } else if let Ok(number) = word.parse() {
            Kind::Integer(number)
        } else if let Ok(flag) = word.parse() {
            Kind::Bool(flag)
        } else if self.generics.const_params().any(|parameter| parameter.ident == *key) {
            return None;
        } else {
            Kind::Text(word)
        };
        Some(Value { kind, spelling: Some(text.to_owned()), span: key.span() })
    }
}

/// How many brackets are open after the text.
fn depth(text: &str) -> isize {
    text.matches(['<', '(']).count() as isize - text.matches(['>', ')']).count() as isize
}

/// Whether the name fits the pattern, with one argument or part of a word for each key that it `takes`. Those are then in `texts`.
fn fits<'a>(pattern: &str, name: &'a str, takes: &dyn Fn(usize, &str) -> bool, texts: &mut [Option<&'a str>]) -> bool {
    let marked = pattern.split_once(MARK).and_then(|(before, rest)| {
        let (position, after) = rest.split_once('_')?;
        Some((before, position.parse().ok().filter(|&position: &usize| position < texts.len())?, after))
    });
    let Some((before, position, after)) = marked else { return pattern == name };
    let Some(name) = name.strip_prefix(before) else { return false };
    let earlier = texts[position];
    let ends = name.char_indices().map(|(at, letter)| (at + letter.len_utf8(), letter));
    for (end, _) in
        ends.take_while(|&(end, letter)| depth(&name[..end]) >= 0 && (letter != ',' || depth(&name[..end]) > 0))
    {
        let (text, rest) = name.split_at(end);
        texts[position] = Some(text);
        let is_value = depth(text) == 0 && earlier.is_none_or(|earlier| earlier == text) && takes(position, text);
        if is_value && fits(after, rest, takes, texts) {
            return true;
        }
    }
    texts[position] = earlier;
    false
}

#[test]
fn each_key_takes_one_argument_or_a_part_of_a_word() {
    for (pattern, name, expected) in [
        ("k<__key0_, __key1_>", "k<Pair<int, char>, 4u>", Some(["Pair < int , char >", "4"])),
        ("k<__key0_, __key1_>", "k<int, 4, 5>", None),
        ("cast___key0____key1_", "cast_f32_u8", Some(["f32", "u8"])),
        ("k<__key0_, __key0_, __key1_>", "k<int, char, 1>", None),
    ] {
        let (name, mut texts) = (canonical_name(name), [None; 2]);
        let found = fits(&canonical_name(pattern), &name, &|_, _| true, &mut texts).then(|| texts.map(Option::unwrap));
        assert_eq!(found, expected, "{name}");
    }
}
