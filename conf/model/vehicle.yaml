# A wheeled vehicle under commands that arrive late, fitted to its own forecasts. For recordings.
# It uses none of the other keys.
defaults:
  - mechanical
  - _self_

family: vehicle
steps: null
