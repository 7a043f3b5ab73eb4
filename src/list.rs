//! The syntax of a list of names.

/// The operators whose C++ names contain a bracket or a comma, longest first.
const OPERATORS: [&str; 14] =
    ["<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">", ","];

/// Splits a list into its patterns.
///
/// Text with several lines has one pattern a line. Otherwise patterns are separated by commas,
/// except inside the brackets of a C++ or Rust signature.
///
/// ```
/// let list = wasm_asyncify::parse_list("main, add(int, int), Key::operator<, sqlite3*");
/// assert_eq!(list, ["main", "add(int, int)", "Key::operator<", "sqlite3*"]);
/// ```
pub fn parse_list(text: &str) -> Vec<String> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let is_line_break = |c| c == '\n' || c == '\r';
    let items = if text.contains(is_line_break) {
        text.split(is_line_break).collect()
    } else {
        split_at_commas(text)
    };
    items.into_iter().map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
}

/// Splits at each comma that no matching pair of brackets encloses.
fn split_at_commas(text: &str) -> Vec<&str> {
    let bytes = text.as_bytes();
    let mut commas = Vec::new();
    // For each open bracket: the byte that closes it, and how many commas came before it.
    let mut open: Vec<(u8, usize)> = Vec::new();
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        if let Some(length) = bracket_free_token(&bytes[at..], open.is_empty()) {
            at += length;
            continue;
        }
        match byte {
            b',' => commas.push(at),
            b'(' => open.push((b')', commas.len())),
            b'[' => open.push((b']', commas.len())),
            b'{' => open.push((b'}', commas.len())),
            b'<' => open.push((b'>', commas.len())),
            b')' | b']' | b'}' | b'>' => {
                // A `<` that is still open when another kind of bracket closes was a comparison.
                while byte != b'>' && open.pop_if(|(closer, _)| *closer == b'>').is_some() {}
                if let Some((_, before)) = open.pop_if(|(closer, _)| *closer == byte) {
                    commas.truncate(before);
                }
            }
            _ => {}
        }
        at += 1;
    }
    let starts = [0].into_iter().chain(commas.iter().map(|comma| comma + 1));
    let ends = commas.iter().copied().chain([text.len()]);
    starts.zip(ends).map(|(start, end)| &text[start..end]).collect()
}

/// The length of a token at the start of `rest` whose punctuation opens and closes nothing.
fn bracket_free_token(rest: &[u8], outside_brackets: bool) -> Option<usize> {
    if rest.starts_with(b"->") {
        return Some(2);
    }
    let symbol = rest.strip_prefix(b"operator")?;
    let operator = OPERATORS.iter().find(|operator| symbol.starts_with(operator.as_bytes()))?;
    // `parse_operator,main` is two names; the comma operator is followed by its parameters.
    let ends_name = *operator == "," && outside_brackets && !symbol.starts_with(b",(");
    (!ends_name).then_some("operator".len() + operator.len())
}
