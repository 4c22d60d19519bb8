defaults:
  - default
  - _self_

progress_bar: false
