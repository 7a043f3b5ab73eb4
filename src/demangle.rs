//! Makes a name from a module fit to show.

/// Demangles a C++ or Rust name, and escapes what a terminal would act on.
pub(crate) fn readable(name: &str) -> String {
    let cpp = || cpp_demangle::Symbol::new(name).ok()?.demangle().ok();
    let rust = rustc_demangle::try_demangle(name).ok().map(|name| format!("{name:#}"));
    // Without its prefix, a name such as `f` would be read as a type.
    let demangled = rust.or_else(|| name.starts_with("_Z").then(cpp)?);
    escape_controls(demangled.as_deref().unwrap_or(name))
}

pub(crate) fn escape_controls(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    if text.contains(char::is_control) { text.chars().map(escape).collect() } else { text.into() }
}
