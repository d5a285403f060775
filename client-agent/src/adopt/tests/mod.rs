mod editing;
mod writing;
