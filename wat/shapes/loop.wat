;; A loop round a site is entered at its head. A loop without one is left alone.
(module
  (import "env" "pause" (func $pause (param i32) (result i32)))
  (memory 1)
  (func $f (param $n i32)
    (loop $quiet (br_if $quiet (i32.load (i32.const 0))))
    (loop $next
      (local.set $n (i32.sub (local.get $n) (i32.const 1)))
      (br_if $next (call $pause (local.get $n))))))
