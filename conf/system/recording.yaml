# Motion from your own files; docs/files.md and docs/recordings.md explain each key. Null means: find it out.
name: recording
path: null  # a file, a list of files, a folder, or a pattern
coordinates: null  # the columns of positions; needed only where a file has other columns too
angles: []
inputs: []  # columns such as motor torques
sensors: null  # columns such as a gyroscope's: a list, or what each reads, as in {gyro: heading_dot + bias}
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
sheet: null  # of a workbook, or a section of a Vicon file, or a variable of a MATLAB file
encoding: null  # of a text file, as in cp1252
body: null  # which one, where a file tracks several
up: null  # the vertical axis, as in y or -y: yaw turns about it
topic: null  # of the poses in a ROS bag
markers: null  # two tracked points that give x, y and heading, as in {front: nose, back: tail}; or a list of three or more for a pose in space
likelihood: null  # below which a DeepLabCut point is missing; 0.6 if null
roles: null  # for single columns, over what would be found, as in {v: coordinate, w: rate, z: ignored}
side_by_side: null  # true or false: whether groups of columns with the same names are runs
matrix: null  # rows or columns: how a rotation matrix was flattened, where the file does not show it
flips: null  # which rows are right where an angle flips by half a turn: first, most, or keep for all
