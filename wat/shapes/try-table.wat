;; A local that only the handler reads is saved.
(module
  (import "env" "pause" (func $pause (param i32) (result i32)))
  (memory 1)
  (func $f (param $fallback i32) (result i32)
    (block $caught
      (try_table (catch_all $caught) (return (call $pause (i32.const 1)))))
    (local.get $fallback)))
