//! Merges what each source exports on each architecture.

use super::conflict::{Declaration, Site, differs};
use super::types::BundleTypes;
use crate::base::error::Result;
use crate::stage::interface::Interface;
use cuda_image::__private::manifest::Exported;
use cuda_image::{Arch, Scalar, Type};

/// Each export once, with the bundle's names for its types. It is an error if one differs anywhere.
pub fn merge<'a>(
    interfaces: impl Iterator<Item = (Arch, &'a Interface)>,
    types: &BundleTypes<'_>,
) -> Result<Vec<Exported>> {
    let mut merged: Vec<(Site<'_>, Exported)> = Vec::new();
    for (arch, Interface { source, exported, .. }) in interfaces {
        for one in exported {
            let (site, new) = (Site { arch, source }, Exported { ty: types.rename(source, &one.ty), ..one.clone() });
            match merged.iter().find(|(_, known)| known.name == new.name) {
                None => merged.push((site, new)),
                Some((_, known)) if (known.ty.fixed_width(), &known.value) == (new.ty.fixed_width(), &new.value) => {}
                Some((first, known)) => {
                    let (earlier, later) =
                        (Declaration { site: *first, text: show(known) }, Declaration { site, text: show(&new) });
                    return Err(differs(&format!("the export `{}`", new.name), earlier, later));
                }
            }
        }
    }
    merged.sort_by(|(_, one), (_, other)| one.name.cmp(&other.name));
    Ok(merged.into_iter().map(|(_, exported)| exported).collect())
}

fn show(exported @ Exported { ty, value, .. }: &Exported) -> String {
    match (ty, value, exported.number()) {
        (_, None, _) => format!("the type {ty}"),
        (Type::Scalar(Scalar::Bool), Some(bytes), _) => (bytes != &[0]).to_string(),
        (_, _, Some(number)) => format!("{number} as {ty}"),
        (_, Some(bytes), None) => format!("{ty} with the bytes {:?}", &bytes[..bytes.len().min(64)]),
    }
}
