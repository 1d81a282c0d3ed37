//! Spells the name of each member of a family.

use super::{Family, Kind, Member, Value};
use syn::ext::IdentExt;
use syn::{Error, LitStr, Result};

/// The last segment of a Rust type's path, and the C++ type.
pub const CPP_TYPES: [(&str, &str); 21] = [
    ("bool", "bool"),
    ("i8", "signed char"),
    ("u8", "unsigned char"),
    ("i16", "short"),
    ("u16", "unsigned short"),
    ("i32", "int"),
    ("u32", "unsigned int"),
    ("i64", "int64_t"),
    ("u64", "uint64_t"),
    ("isize", "int64_t"),
    ("usize", "size_t"),
    ("i128", "__int128"),
    ("u128", "unsigned __int128"),
    ("f32", "float"),
    ("f64", "double"),
    ("f16", "__half"),
    ("F16", "__half"),
    ("bf16", "__nv_bfloat16"),
    ("Bf16", "__nv_bfloat16"),
    ("F8E4M3", "__nv_fp8_e4m3"),
    ("F8E5M2", "__nv_fp8_e5m2"),
];

impl Family {
    /// The name of each member, in order.
    pub fn names(&self, pattern: &LitStr) -> Result<Vec<String>> {
        let text = pattern.value();
        for key in &self.keys {
            let placeholder = format!("{{{}}}", key.name.unraw());
            if !text.contains(&placeholder) {
                let message =
                    format!("every member would have this name; put `{placeholder}` in it, with `name = \"...\"`");
                return Err(Error::new(pattern.span(), message));
            }
        }
        let name = |member| self.name(&text, member).map_err(|message| Error::new(pattern.span(), message));
        self.members.iter().map(name).collect()
    }

    fn name(&self, pattern: &str, member: &Member) -> std::result::Result<String, String> {
        if self.keys.is_empty() {
            return Ok(pattern.to_owned());
        }
        let mut name = String::new();
        let mut rest = pattern;
        while let Some((before, after)) = rest.split_once('{') {
            let (key, after) = after.split_once('}').ok_or("a `{` in the name is not closed")?;
            let position = self.keys.iter().position(|known| known.name.unraw() == key);
            let value = &member.values[position.ok_or_else(|| format!("`each` has no key `{key}`"))?];
            name.push_str(before);
            let is_in_brackets = name.matches(['<', '(']).count() > name.matches(['>', ')']).count();
            name.push_str(&spell(value, is_in_brackets));
            rest = after;
        }
        Ok(name + rest)
    }
}

/// A type has its C++ spelling among template arguments or parameters, and elsewhere its short Rust one.
pub fn spell(value: &Value, is_cpp: bool) -> String {
    match (&value.spelling, &value.kind) {
        (Some(spelling), _) | (None, Kind::Text(spelling)) => spelling.clone(),
        (None, Kind::Integer(_) | Kind::Bool(_)) => value.label(),
        (None, Kind::Type(_)) => {
            let label = value.label();
            let short = label.rsplit("::").next().unwrap_or_default();
            match CPP_TYPES.iter().find(|(rust, _)| *rust == short) {
                Some((_, cpp)) if is_cpp => cpp.to_string(),
                Some(_) => short.to_lowercase(),
                None => short.to_owned(),
            }
        }
    }
}
