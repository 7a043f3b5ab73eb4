;; A live reference goes to a table.
(module
  (import "env" "pause" (func $pause (param i32) (result i32)))
  (memory 1)
  (func $f (param $object externref) (result externref)
    (drop (call $pause (i32.const 1)))
    (local.get $object)))
