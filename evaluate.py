"""Score a stored run again: python evaluate.py run=RUN"""

from nonholo.cli.evaluate import main

if __name__ == "__main__":
    main()
