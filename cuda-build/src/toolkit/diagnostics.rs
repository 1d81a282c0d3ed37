//! The tools' messages, made fit for the user.

use crate::runner::Alias;
use cuda_image::__private::demangle_words;
use std::collections::HashMap;

/// A tool's output as separate messages, with the real paths and demangled symbols.
pub struct Log(Vec<String>);

impl Log {
    pub fn new(raw: &str, aliases: &[Alias]) -> Self {
        let mut messages: Vec<String> = Vec::new();
        let mut continues = false;
        for line in raw.lines().map(str::trim_end).filter(|line| !is_noise(line)) {
            match messages.last_mut() {
                _ if line.is_empty() => continues = false,
                Some(message) if continues && line.starts_with(' ') => {
                    *message += &format!("\n{}", translate(line, aliases))
                }
                _ => {
                    messages.push(translate(line, aliases));
                    continues = true;
                }
            }
        }
        Self(messages)
    }

    /// Each message of a step that succeeded.
    pub fn warnings(self) -> Vec<String> {
        self.0
    }

    /// The messages of a step that failed, without the warnings, which would hide the errors.
    pub fn errors(self) -> String {
        let is_warning = |message: &String| message.lines().next().is_some_and(|line| line.contains("): warning"));
        self.0.into_iter().filter(|message| !is_warning(message)).collect::<Vec<_>>().join("\n")
    }
}

fn is_noise(line: &str) -> bool {
    let reports = ["#$ ", "ptxas info", "nvlink info", "Remark: The warnings can be", "compilation terminated"];
    // With MSVC these come too: the banner of `ptxas --version`, and the name of each file that is compiled.
    let banner = ["ptxas: NVIDIA", "Copyright (c)", "Built on ", "Cuda compilation tools", "Build cuda_"];
    let is_file_name = (line.starts_with("unit.") || line.starts_with("tmpxft_")) && !line.contains(' ');
    let parts = ["detected in the compilation of", "bytes stack frame,", "from unit.cu:", "from <command-line>"];
    is_file_name
        || reports.iter().chain(&banner).any(|prefix| line.starts_with(prefix))
        || parts.iter().any(|part| line.contains(part))
}

pub(super) fn translate(line: &str, aliases: &[Alias]) -> String {
    // A position in generated PTX means nothing to the user, and differs between architectures.
    let line = match line.strip_prefix("ptxas unit.ptx, line ").and_then(|rest| rest.split_once("; ")) {
        Some((_, message)) => format!("ptxas {message}"),
        // The chain of includes ends in the wrapper, which is left out.
        None if line.starts_with("In file included from ") || line.trim_start().starts_with("from ") => {
            line.trim_end_matches(',').to_owned()
        }
        None => line.to_owned(),
    };
    let word = |word: &str| {
        let path = word.trim_start_matches("./");
        let real =
            aliases.iter().find_map(|Alias { plain, real }| Some(format!("{real}{}", path.strip_prefix(plain)?)));
        real.unwrap_or_else(|| demangle_words(word))
    };
    line.split_inclusive([' ', '\'', '"']).map(word).collect()
}

impl Log {
    /// The bytes that each function spills, from the output of `ptxas -v`.
    pub fn spills(raw: &str) -> HashMap<String, u64> {
        let function = |report: &str| {
            let (name, rest) = report.split_once('\n')?;
            let bytes = rest.split_once(" bytes spill stores")?.0.rsplit(' ').next()?;
            Some((name.trim().trim_matches(['\'', ':']).to_owned(), bytes.parse().ok()?))
        };
        raw.split("Function properties for ").skip(1).filter_map(function).collect()
    }
}

#[test]
fn messages_name_real_files_and_symbols() {
    let raw = "dir0/k.cu(3): warning #177-D: unused\n    int x;\n        ^\n\nRemark: The warnings can be suppressed\n\n\
               ptxas unit.ptx, line 9; error : no '_Z5twicei' in mydir0/\n1 error detected in the compilation of \"unit.cup\".";
    let names = [Alias { plain: "dir0/".to_owned(), real: "my kernels/".to_owned() }];
    assert_eq!(
        Log::new(raw, &names).warnings()[0],
        "my kernels/k.cu(3): warning #177-D: unused\n    int x;\n        ^"
    );
    assert_eq!(Log::new(raw, &names).errors(), "ptxas error : no 'twice(int)' in mydir0/");
}
