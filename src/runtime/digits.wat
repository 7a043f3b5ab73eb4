;; Words for `references.wat` that need no feature but tables. A second memory or `i31` may be more than
;; the engine has. So a word is eight slots of a table of functions, each of which returns a hexadecimal
;; digit. The first 16 slots hold one of each.

(table $digits (export "digits") 16 funcref)

(func $create_words
  {STORE_DIGITS}
  (call $grow_words (i32.const 1024)))

(func $grow_words (param $count i32)
  (call $check_growth
    (table.grow $digits (table.get $digits (i32.const 0)) (i32.shl (local.get $count) (i32.const 3)))))

(func $word (param $index i32) (result i32) (local $slot i32) (local $value i32)
  (local.set $slot (i32.add (i32.shl (local.get $index) (i32.const 3)) (i32.const 16)))
  (loop $each
    (local.set $value
      (i32.or (i32.shl (local.get $value) (i32.const 4)) (call_indirect $digits (result i32) (local.get $slot))))
    (br_if $each (i32.and (local.tee $slot (i32.add (local.get $slot) (i32.const 1))) (i32.const 7))))
  (local.get $value))

;; Writing a slot costs far more than reading it, so only digits that change are written.
(func $set_word (param $index i32) (param $value i32) (local $slot i32) (local $digit i32)
  (local.set $slot (i32.add (i32.shl (local.get $index) (i32.const 3)) (i32.const 16)))
  (loop $each
    (local.set $digit (i32.and (local.tee $value (i32.rotl (local.get $value) (i32.const 4))) (i32.const 15)))
    (if (i32.ne (local.get $digit) (call_indirect $digits (result i32) (local.get $slot)))
      (then (table.set $digits (local.get $slot) (table.get $digits (local.get $digit)))))
    (br_if $each (i32.and (local.tee $slot (i32.add (local.get $slot) (i32.const 1))) (i32.const 7)))))
