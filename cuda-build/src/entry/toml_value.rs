//! Reads one value of `Cargo.toml` as the type that its key needs.
//!
//! A TOML value and its dotted key come in. A boolean, a text, a choice or a list of files goes out, or else an error
//! that names the key.

use crate::base::env;
use crate::base::error::{Error, Result, bail};
use crate::plan::pattern::{WILDCARDS, matching_files};
use cuda_image::__private::did_you_mean;
use std::path::PathBuf;
use std::str::FromStr;
use toml::Value;

/// A value, with its dotted key for errors.
pub struct Setting<'a> {
    pub key: String,
    pub value: &'a Value,
}

/// Letter case, `-` and `_` do not matter in keys and choices.
fn same_word(a: &str, b: &str) -> bool {
    a.replace(['-', '_'], "").eq_ignore_ascii_case(&b.replace(['-', '_'], ""))
}

impl<'a> Setting<'a> {
    pub fn error(&self, expected: &str) -> Error {
        Error::new(format!("`{}` in Cargo.toml must be {expected}", self.key))
    }

    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>> {
        let table = self.value.as_table().ok_or_else(|| self.error("a table"))?;
        let mut entries = Vec::new();
        for (key, value) in table {
            let setting = Self { key: format!("{}.{key}", self.key), value };
            entries.push((key.as_str(), setting));
        }
        Ok(entries)
    }

    /// The entries, each under the known key that it spells.
    pub fn known_entries(&self, known_keys: &[&'static str]) -> Result<Vec<(&'static str, Self)>> {
        let mut entries = Vec::new();
        for (key, setting) in self.entries()? {
            let Some(&known) = known_keys.iter().find(|known| same_word(known, key)) else {
                let hint = did_you_mean(key, known_keys.iter().copied());
                bail!("unknown key `{}` in Cargo.toml{hint}", setting.key);
            };
            entries.push((known, setting));
        }
        Ok(entries)
    }

    /// The items of an array, or else the value itself.
    pub fn list(&self) -> Vec<Self> {
        let values = match self.value {
            Value::Array(items) => items.as_slice(),
            single => std::slice::from_ref(single),
        };
        values.iter().map(|value| Self { key: self.key.clone(), value }).collect()
    }

    pub fn boolean(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.error("`true` or `false`"))
    }

    pub fn text(&self) -> Result<String> {
        match self.value {
            Value::String(text) => Ok(text.clone()),
            Value::Integer(number) => Ok(number.to_string()),
            Value::Float(number) => Ok(format!("{number:?}")),
            _ => Err(self.error("a string or a number")),
        }
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        self.list().iter().map(Self::text).collect()
    }

    pub fn choice<T: Copy + std::fmt::Debug>(&self, choices: &[T]) -> Result<T> {
        let text = self.text().unwrap_or_default();
        let names: Vec<String> = choices.iter().map(|choice| format!("{choice:?}").to_lowercase()).collect();
        match names.iter().position(|name| same_word(name, &text)) {
            Some(index) => Ok(choices[index]),
            None => Err(self.error(&format!("one of {names:?}"))),
        }
    }

    pub fn number<T: FromStr>(&self) -> Result<T> {
        self.text()?.parse().map_err(|_| self.error("a number"))
    }

    /// The paths, with patterns expanded.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for text in self.texts()? {
            let path = text.replace('\\', "/");
            if path.contains(WILDCARDS) && !env::crate_root().join(&path).exists() {
                let in_key = |error| Error::new(format!("in `{}` in Cargo.toml, {error}", self.key));
                files.extend(matching_files(&path).map_err(in_key)?);
            } else {
                files.push(path.into());
            }
        }
        Ok(files)
    }
}
