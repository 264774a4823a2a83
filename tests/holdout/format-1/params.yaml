studies: {main: {}}
