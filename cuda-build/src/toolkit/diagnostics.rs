//! Makes the tools' messages fit for the user.

use crate::runner::Alias;
use cuda_image::__private::demangle_words;
use std::collections::HashMap;

/// A tool's output as separate messages, with the real paths and demangled symbols.
pub struct Log {
    messages: Vec<String>,
}

impl Log {
    pub fn new(raw: &str, aliases: &[Alias]) -> Self {
        let mut messages: Vec<String> = Vec::new();
        let mut continues = false;
        for line in raw.lines().map(str::trim_end).filter(|line| !is_noise(line)) {
            if line.is_empty() {
                continues = false;
            } else if continues
                && line.starts_with(' ')
                && let Some(message) = messages.last_mut()
            {
                message.push('\n');
                message.push_str(&translate(line, aliases));
            } else {
                messages.push(translate(line, aliases));
                continues = true;
            }
        }
        Self { messages }
    }

    /// Each message of a step that succeeded.
    pub fn warnings(self) -> Vec<String> {
        self.messages
    }

    /// The messages of a step that failed, without the warnings, which would hide the errors.
    pub fn errors(self) -> String {
        let is_warning = |message: &String| message.lines().next().is_some_and(|line| line.contains("): warning"));
        self.messages.into_iter().filter(|message| !is_warning(message)).collect::<Vec<_>>().join("\n")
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

/// One line of output, with the real paths and demangled symbols.
pub(super) fn translate(line: &str, aliases: &[Alias]) -> String {
    let line = without_generated_files(line);
    line.split_inclusive([' ', '\'', '"']).map(|word| translate_word(word, aliases)).collect()
}

fn without_generated_files(line: &str) -> String {
    // A position in generated PTX means nothing to the user, and differs between architectures.
    if let Some(rest) = line.strip_prefix("ptxas unit.ptx, line ")
        && let Some((_, message)) = rest.split_once("; ")
    {
        return format!("ptxas {message}");
    }
    // The chain of includes ends in the wrapper, which is left out.
    if line.starts_with("In file included from ") || line.trim_start().starts_with("from ") {
        return line.trim_end_matches(',').to_owned();
    }
    line.to_owned()
}

fn translate_word(word: &str, aliases: &[Alias]) -> String {
    let path = word.trim_start_matches("./");
    for Alias { plain, real } in aliases {
        if let Some(rest) = path.strip_prefix(plain) {
            return format!("{real}{rest}");
        }
    }
    demangle_words(word)
}

impl Log {
    /// The bytes that each function spills, from the output of `ptxas -v`.
    pub fn spills(raw: &str) -> HashMap<String, u64> {
        let function = |report: &str| {
            let (name, rest) = report.split_once('\n')?;
            let (before, _) = rest.split_once(" bytes spill stores")?;
            let bytes = before.rsplit(' ').next()?;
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
