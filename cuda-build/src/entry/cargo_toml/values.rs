//! The values of `Cargo.toml`, as users write them: one item for a list, a number for a text, and any letter case.

use crate::base::env;
use crate::plan::pattern::{WILDCARDS, matching_files};
use cuda_image::__private::did_you_mean;
use serde::de::{DeserializeOwned, Error, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use std::ops::Deref;
use std::path::PathBuf;
use std::str::FromStr;
use toml::{Table, Value};

/// A struct whose keys may be spelled in any style. An unknown one is an error that names the nearest.
pub struct Keys<T>(pub T);

/// An enum whose variants may be spelled in any style.
#[derive(Default)]
pub struct Choice<T>(pub T);

/// An array, or else one value.
pub struct List<T>(Vec<T>);

/// A table, in the alphabetical order of its keys.
pub struct Map<T>(pub Vec<(String, T)>);

/// A string or a number.
pub struct Text(String);

/// A number, with or without quotes.
pub struct Number<T>(pub T);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a macro's value must be a string, a number, `true` or `false`")]
pub enum DefineValue {
    Switch(bool),
    Text(Text),
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Keys<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let known = names_of::<T>();
        let mut respelled = Table::new();
        for (key, value) in Table::deserialize(deserializer)? {
            let Some(name) = spelling_of(&key, known) else {
                return Err(Error::custom(format!("unknown key `{key}`{}", did_you_mean(&key, known.iter().copied()))));
            };
            if respelled.insert(name.to_owned(), value).is_some() {
                return Err(Error::duplicate_field(name));
            }
        }
        convert(respelled.into()).map(Self)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Choice<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        convert(spelling_of(&text, names_of::<T>()).unwrap_or(&text).into()).map(Self)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Array(items) => items.into_iter().map(convert).collect::<Result<_, _>>().map(Self),
            single => convert(single).map(|item| Self(vec![item])),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Map<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut entries = Vec::new();
        for (key, value) in Table::deserialize(deserializer)? {
            let value = convert(value).map_err(|error: D::Error| Error::custom(format!("{error}, in `{key}`")))?;
            entries.push((key, value));
        }
        Ok(Self(entries))
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            Value::Integer(number) => Ok(Self(number.to_string())),
            Value::Float(number) => Ok(Self(format!("{number:?}"))),
            other => Err(Error::custom(format!("expected a string or a number, not a {}", other.type_str()))),
        }
    }
}

impl<'de, T: FromStr> Deserialize<'de> for Number<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Text(text) = Text::deserialize(deserializer)?;
        text.parse().map(Self).map_err(|_| Error::custom(format!("expected a whole number, not `{text}`")))
    }
}

fn convert<T: DeserializeOwned, E: Error>(value: Value) -> Result<T, E> {
    T::deserialize(value).map_err(|error| E::custom(error.to_string().trim_end()))
}

/// Letter case, `-` and `_` do not matter.
fn spelling_of(word: &str, known: &[&'static str]) -> Option<&'static str> {
    let letters = |word: &str| word.replace(['-', '_'], "").to_ascii_lowercase();
    known.iter().copied().find(|name| letters(name) == letters(word))
}

/// The fields of a struct or the variants of an enum, which serde tells only a deserializer.
fn names_of<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Listener<'a>(&'a mut &'static [&'static str]);
    type Stop = serde::de::value::Error;

    impl<'de> Deserializer<'de> for Listener<'_> {
        type Error = Stop;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Stop> {
            Err(Stop::custom("it has no value"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            names: &'static [&str],
            visitor: V,
        ) -> Result<V::Value, Stop> {
            *self.0 = names;
            self.deserialize_any(visitor)
        }

        fn deserialize_enum<V: Visitor<'de>>(
            self,
            name: &'static str,
            names: &'static [&str],
            visitor: V,
        ) -> Result<V::Value, Stop> {
            self.deserialize_struct(name, names, visitor)
        }

        forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct seq
            tuple tuple_struct map identifier ignored_any
        }
    }

    let mut names: &[&str] = &[];
    let _ = T::deserialize(Listener(&mut names));
    names
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Default for Map<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl List<Text> {
    pub fn texts(&self) -> Vec<&str> {
        self.iter().map(Deref::deref).collect()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

/// A path as it is read on every system.
pub fn with_slashes(path: &str) -> String {
    path.replace('\\', "/")
}

/// The paths, with patterns expanded.
pub fn expand(paths: &[Text]) -> crate::base::error::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths.iter().map(|path| with_slashes(path)) {
        if path.contains(WILDCARDS) && !env::crate_root().join(&path).exists() {
            files.extend(matching_files(&path)?);
        } else {
            files.push(path.into());
        }
    }
    Ok(files)
}
