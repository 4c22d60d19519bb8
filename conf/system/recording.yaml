# Motion from your own files; docs/recordings.md explains each key. Null means: find it out.
name: recording
path: null  # a file, a list of files, a folder, or a pattern
coordinates: null  # the columns of positions; needed only where a file has other columns too
angles: []
inputs: []  # columns such as motor torques
input_path: null  # the inputs' own file, for each file of positions, if they are logged apart
constraints: auto  # or their number
physics: null  # a YAML file with what you know of the equations; see docs/physics.md
mass: null  # the mass matrix or its diagonal, for forces in real units
resmooth: true  # for networks: estimate the states again, under a rough model
rate: null  # frames a second, where a file has no times
time: null  # the time column, if its name is unusual
run: null  # the column that labels the runs, if it is not named run
columns: null  # names for all the columns in order, where a file has no header
units: null  # for columns whose header states none, as in {t: ms, heading: deg}
decimal: null  # '.' or ','
sheet: null  # of a workbook
