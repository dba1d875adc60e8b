//! `queries/` and `rules/` are compiled into the binary, so a change there must rebuild it.

fn main() {
    println!("cargo::rerun-if-changed=queries");
    println!("cargo::rerun-if-changed=rules");
}
