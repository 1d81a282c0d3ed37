//! Gives the toolkit's headers names that do not depend on where it is installed, so that machines can share results.

use super::host::for_host_compiler;
use super::line_markers::rename_files;
use super::opened::Toolkit;
use std::borrow::Cow;

/// What stands for the toolkit's folder.
const PORTABLE: &str = "/cuda-toolkit/";

/// The toolkit's folder, with a slash at its end. There is none for a toolkit that is a part of the system.
pub struct Root(Option<String>);

impl Root {
    pub fn of(toolkit: &Toolkit) -> Self {
        let has_headers = |root: &&std::path::PathBuf| {
            let real = root.canonicalize().unwrap_or_default();
            toolkit.include_folders().iter().any(|folder| folder.starts_with(root) || folder.starts_with(&real))
        };
        let root = toolkit.roots().iter().find(has_headers).and_then(|root| root.to_str());
        Self(
            root.filter(|root| !toolkit.host.msvc && !["/", "/usr", "/usr/local"].contains(root))
                .map(|root| format!("{root}/")),
        )
    }

    /// The nvcc argument that gives `__FILE__` the portable names.
    pub fn file_name_arg(&self, toolkit: &Toolkit) -> Option<String> {
        let root = self.0.as_ref().filter(|_| toolkit.host.maps_file_names)?;
        Some(for_host_compiler(&format!("-fmacro-prefix-map={root}={PORTABLE}")))
    }

    /// Preprocessed text, with the portable names in its line markers.
    pub fn hide_in_markers<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        self.0.as_ref().map_or(text.into(), |root| replace_start(text, root, PORTABLE).into())
    }

    pub(super) fn restore_in_markers<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        self.0.as_ref().map_or(text.into(), |root| replace_start(text, PORTABLE, root).into())
    }

    pub(super) fn hide(&self, text: &str) -> String {
        self.0.as_ref().map_or(text.to_owned(), |root| text.replace(root, PORTABLE))
    }

    pub(super) fn restore(&self, text: &str) -> String {
        self.0.as_ref().map_or(text.to_owned(), |root| text.replace(PORTABLE, root))
    }
}

fn replace_start(text: &[u8], old: &str, new: &str) -> Vec<u8> {
    rename_files(text, |name| Some(format!("{new}{}", name.strip_prefix(old)?)))
}
