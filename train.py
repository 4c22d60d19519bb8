"""Train a model: python train.py system=ball_hollow noise=on"""

from nonholo.cli.train import main

if __name__ == "__main__":
    main()
