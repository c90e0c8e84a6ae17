from .home import user_folder as user_folder
